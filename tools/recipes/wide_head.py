"""Fit the wide model's head: first a prior from YAMNet's labels, then a hidden layer on top."""

from dataclasses import replace

import numpy as np
from scipy.optimize import minimize

from edge.events.message import ALARMS
from tools.recipes.wide_classes import LABELS, NARROWER, UNSURE
from tools.recipes.wide_windows import Windows, joined
from train.tagger.fit import Lesson, add_units
from train.tagger.head import Head, pack
from train.tagger.yamnet import Yamnet

CLASSES = list(LABELS)
_UNITS, _STEPS = 256, 3000
_POSITIVE_SHARE = 0.03  # Each class weighs as if it were this share of all windows.
_NARROWER_ODDS = 10.0  # More lets a narrower class win with less.
_USUAL_QUANTILE = 0.99  # Of a prior over other sounds. It tells how freely YAMNet gives the label.
# With this many clips, half of what the hidden layer learnt of a class is kept.
_HALF_TRUST_CLIPS = 20
_SYNTHETIC_CLIP = 0.1  # What a made-up clip counts for in that.
_SYNTHETIC_WEIGHT = 0.4  # In the loss. More teaches more of what real sounds are not like.
_VETO_ODDS, _VETO_GAIN = 0.5, 2.0  # More of either raises fewer alarms, false and true.
_PRIOR_WINDOWS, _REPLAY_WINDOWS = 10_000, 6000


def fit_head(recorded: Windows, synthetic: Windows, yamnet: Yamnet) -> Head:
    rng, both = np.random.default_rng(0), joined([recorded, synthetic])
    some = rng.permutation(len(recorded.folders))[:_PRIOR_WINDOWS]
    prior = _fit_prior(_lesson(Windows(*(each[some] for each in recorded))), yamnet)
    lesson = _lesson(both)
    lesson.weights[len(recorded.folders) :] *= _SYNTHETIC_WEIGHT
    may_rise = np.full(len(CLASSES), True)
    head = add_units(
        prior,
        yamnet.classifier,
        lesson,
        units=_UNITS,
        steps=_STEPS,
        may_rise=may_rise,
        seed=0,
    )
    # A class with few clips would come to mean those clips alone, so it stays near its prior.
    trust = _trust(recorded, synthetic)
    head.weights[:, -_UNITS:] *= trust[:, None]
    replayed = both.embeddings[rng.permutation(len(both.folders))[:_REPLAY_WINDOWS]]
    head = replace(head, bias=prior.bias + (head.bias - prior.bias) * trust, replay=pack(replayed))
    return _with_veto(head, trust)


def _trust(recorded: Windows, synthetic: Windows) -> np.ndarray:
    clips = _clip_counts(recorded) + _SYNTHETIC_CLIP * _clip_counts(synthetic)
    return (clips / (clips + _HALF_TRUST_CLIPS)).astype(np.float32)


def _with_veto(head: Head, trust: np.ndarray) -> Head:
    """Neither the hidden layer nor the starter has heard enough cats to know that one is no baby.

    So an alarm loses the log of how far the odds of the classes with few clips raise its own.
    """
    own = np.eye(len(CLASSES), dtype=np.float32)
    untaught = np.minimum(head.rivals, 1) * (1 - trust) * _VETO_ODDS
    gains = _VETO_GAIN * own * np.isin(CLASSES, list(ALARMS))
    priors, hidden = np.hsplit(head.weights, [-_UNITS])
    return replace(
        head,
        rivals=np.vstack([head.rivals, own, own + untaught]),
        weights=np.hstack([priors, gains, -gains, hidden]),
    )


def _lesson(windows: Windows) -> Lesson:
    targets = windows.folders[:, None] == np.array(CLASSES)
    weights = np.where(targets, _POSITIVE_SHARE / np.maximum(targets.mean(axis=0), 1e-9), 1)
    for folder, names in UNSURE.items():
        weights[np.ix_(windows.folders == folder, np.isin(CLASSES, names.split()))] = 0
    # A cry may have slipped past the screening of these uploads.
    weights[
        np.char.startswith(windows.clips, "raw_cries") & ~targets.any(axis=1),
        CLASSES.index("baby_cry"),
    ] = 0
    return Lesson(windows.embeddings, targets, weights)


def _clip_counts(windows: Windows) -> np.ndarray:
    return np.array([len(set(windows.clips[windows.folders == name])) for name in CLASSES])


def _fit_prior(lesson: Lesson, yamnet: Yamnet) -> Head:
    """Its five numbers are shared by all classes, so they hold for those without clips too."""
    outputs = [
        [yamnet.labels.index(label) for label in LABELS[name].split("|")] for name in CLASSES
    ]
    labels = np.array([np.resize(each, max(map(len, outputs))) for each in outputs])
    rivals = 1 - np.eye(len(CLASSES), dtype=np.float32)
    for name, narrower in NARROWER.items():
        for each in narrower.split():
            rivals[CLASSES.index(name), CLASSES.index(each)] = _NARROWER_ODDS
            rivals[CLASSES.index(each), CLASSES.index(name)] = 0
    width, none = lesson.embeddings.shape[1], np.zeros(len(CLASSES), np.float32)
    no_units = np.empty((0, width), np.float16), none[:0]
    head = Head(labels, none, rivals, *no_units, none, none, pack(lesson.embeddings[:0]))
    highest = head.highest_logits(lesson.embeddings, yamnet.classifier)
    others = np.where(lesson.targets | (lesson.weights == 0), np.nan, highest)
    usual = np.nanquantile(others, _USUAL_QUANTILE, axis=0)

    def with_numbers(numbers: np.ndarray) -> Head:
        gain, rival_gain, bias, usual_share, offset = numbers
        weights = np.kron([gain, -rival_gain], np.eye(len(CLASSES)))
        offsets = usual * usual_share + offset
        return replace(
            head,
            offsets=offsets.astype("f"),
            weights=weights.astype("f"),
            bias=none + np.float32(bias),
        )

    def loss(numbers: np.ndarray) -> float:
        tried = with_numbers(numbers)
        logits = tried.prior_features(highest) @ tried.weights.T + tried.bias
        losses = np.logaddexp(0, logits) - logits * lesson.targets
        return float((losses * lesson.weights).sum(axis=1).mean())

    best = minimize(loss, [0.7, 0.5, -1, 0.5, -2], options={"eps": 1e-2, "maxiter": 15})
    return with_numbers(best.x)
