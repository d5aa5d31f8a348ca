"""Train a wide model's head on a user's clips. The two networks under it stay as they are."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from scipy.special import expit

from edge.events.message import ALARMS
from edge.inference.manifest import UNKNOWN
from train.clips.library import Library
from train.clips.thresholds import false_alarms
from train.run import prepare_folder
from train.tagger.fit import Lesson, add_units
from train.tagger.head import Head, pack, unpack
from train.tagger.lessons import Embedder, Heard
from train.tagger.model import WIDE, WideModel

log = logging.getLogger(__name__)

_UNITS, _STEPS = 96, 2500
_FULL_MINUTES = 1.0  # A smaller budget cuts the windows and the steps in proportion.
_NEW_LOGIT, _NEW_THRESHOLD, _NEW_SMOOTHING = -4.0, 0.15, 0.5
# A mistake is pushed this much further down, to overrule a streaming network that is sure of it.
_MARGINS = (8.0, 2.0)  # For an alarm, and for another class.
_HELD_FROM_LOGIT = -3.0  # Lower keeps more of the faint answers, and removes fewer mistakes.
_REPLAY_WEIGHT = 2.0  # More keeps more of what the head knew, and removes fewer mistakes.
_NEW_IN_REPLAY_WEIGHT = 0.2  # More names fewer sounds as a new class, rightly and wrongly.
# This share of the replay, the nearest to a new class, may be of that class under another name.
_NEAR_SHARE = 0.03
_REPLAYED = 100  # Windows of each kind that are kept for the next training.


def train_head(
    training: Library,
    held_out: Library,
    out: Path,
    *,
    start: Path,
    keep_classes: bool,
    minutes: float | None,
    seed: int,
    background: Sequence[np.ndarray],
    false_per_hour: float,
) -> dict[str, Any]:
    """Train into `out`. With no class to teach, the start's classes are kept.

    The new classes together may name `false_per_hour` events in the held-out `background`.
    """
    old, taught = WideModel.load(start), training.classes
    model = _with_classes(old, taught, keep_classes or not taught)
    prepare_folder(out, WIDE)
    log.info("Training the head of %s on %s", start, ", ".join((*taught, UNKNOWN)))
    torch.set_num_threads(1)  # Its steps are too small for more.
    effort = min(1, (minutes or _FULL_MINUTES) / _FULL_MINUTES)
    embed = Embedder(model.backbone, seed)
    heard, scores = embed.library(training, effort), {}
    teach = partial(_teach, model, old, taught, embed, round(_STEPS * effort) + 20, seed)
    if taught:
        kept_back = embed.library(held_out, effort / 5)
        scores = _held_out_scores(model, teach(heard), taught, embed, kept_back)
        # Ten clips are too few to leave any out of the head that is used.
        named = kept_back.labels < len(taught)
        heard = Heard(*(np.append(a, b[named], 0) for a, b in zip(heard, kept_back, strict=True)))
    head = teach(heard)
    mistakes = heard.embeddings[heard.is_mistake]
    before, after = (_named(model, each, embed, mistakes) for each in (model.head, head))
    replay = np.vstack([head.replay, pack(_sample(heard, seed))])
    model = replace(model, head=replace(head, replay=replay))
    if background:
        found = false_alarms(model.description, model.open_backend, background)
        new = [name for name in taught if name not in old.description.classes]
        chosen = {n: found.threshold(n, false_per_hour / len(new), _NEW_THRESHOLD) for n in new}
        model = model.with_changes(thresholds=model.description.thresholds | chosen)
        scores["false_names_per_hour"] = {
            "background": found.per_hour(model.description.thresholds)
        }
    model.save_run(out)
    return scores | {
        "thresholds": model.description.thresholds,
        "unknown_windows": len(mistakes),
        "unknown_windows_named": {"before": before, "after": after},
    }


def _with_classes(model: WideModel, taught: tuple[str, ...], keep: bool) -> WideModel:
    """The head keeps every output, named or not. A new class gets one that is low for any sound."""
    description, head, tagger = model.description, model.head, model.tagger
    new = [name for name in taught if name not in tagger.head_classes]
    head = replace(
        head,
        weights=np.pad(head.weights, ((0, len(new)), (0, 0))),
        bias=np.pad(head.bias, (0, len(new)), constant_values=_NEW_LOGIT),
    )
    smoothing = tagger.smoothing | dict.fromkeys(new, _NEW_SMOOTHING)
    changes = {"head_classes": (*tagger.head_classes, *new), "smoothing": smoothing}
    classes = tuple(dict.fromkeys((*description.classes, *taught))) if keep else taught
    return replace(model, head=head).with_changes(
        classes=classes,
        thresholds={name: description.thresholds.get(name, _NEW_THRESHOLD) for name in classes},
        tagger=tagger.model_copy(update=changes),
    )


def _teach(
    model: WideModel,
    old: WideModel,
    taught: tuple[str, ...],
    embed: Embedder,
    steps: int,
    seed: int,
    heard: Heard,
) -> Head:
    """The user's windows get their labels, and the replayed ones the answers they had before."""
    head, outputs = model.head, np.array(model.tagger.head_classes)
    is_taught, replay = np.isin(outputs, taught), unpack(head.replay)
    targets = np.array([*taught, UNKNOWN])[heard.labels, None] == outputs
    # A made-up sound of no class may well be like one of the classes that the model had.
    is_real = heard.is_mistake | targets.any(axis=1)
    weights = is_real[:, None] | (np.arange(len(outputs)) >= len(old.head.bias))
    replay_weights = np.full((len(replay), len(outputs)), _REPLAY_WEIGHT)
    for output in np.flatnonzero(is_taught):
        centre = heard.embeddings[targets[:, output]].mean(axis=0)
        likeness = replay @ centre / (np.linalg.norm(replay, axis=1) + 1e-9)
        if output >= len(old.head.bias):
            replay_weights[:, output] = _NEW_IN_REPLAY_WEIGHT
            replay_weights[likeness > np.quantile(likeness, 1 - _NEAR_SHARE), output] = 0
    margins = heard.is_mistake[:, None] * np.where(np.isin(outputs, list(ALARMS)), *_MARGINS)
    # Fusion uses logits, and the loss holds a logit most firmly where it is moved to 0.
    known = head.logits(replay, embed.classifier)
    centring = -np.maximum(known, _HELD_FROM_LOGIT) * ~is_taught
    lesson = Lesson(
        np.vstack([heard.embeddings, replay]),
        np.vstack([targets, expit(known + centring)]),
        np.vstack([weights, replay_weights]),
        np.vstack([margins, centring]),
    )
    return add_units(
        head, embed.classifier, lesson, units=_UNITS, steps=steps, may_rise=is_taught, seed=seed
    )


def _answers(model: WideModel, head: Head, embed: Embedder, embeddings: np.ndarray) -> np.ndarray:
    """The name that the head alone gives each window."""
    classes = model.description.classes
    outputs = [model.tagger.head_classes.index(name) for name in classes]
    activity = expit(head.logits(embeddings, embed.classifier))[:, outputs]
    activity *= activity >= model.description.track_thresholds
    return np.where(activity.any(axis=1), np.array(classes)[activity.argmax(axis=1)], UNKNOWN)


def _named(model: WideModel, head: Head, embed: Embedder, embeddings: np.ndarray) -> int:
    return int((_answers(model, head, embed, embeddings) != UNKNOWN).sum())


def _held_out_scores(
    model: WideModel, head: Head, taught: tuple[str, ...], embed: Embedder, heard: Heard
) -> dict[str, Any]:
    found, by_class = _answers(model, head, embed, heard.embeddings), {}
    for label, name in enumerate(taught):
        true, given = heard.labels == label, found == name
        by_class[name] = round(2 * (true & given).sum() / max(1, true.sum() + given.sum()), 3)
    return {"f_score": round(np.mean([*by_class.values()]), 3), "f_score_by_class": by_class}


def _sample(heard: Heard, seed: int) -> np.ndarray:
    order = np.random.default_rng(seed).permutation(len(heard.labels))
    rows = [order[heard.labels[order] == label][:_REPLAYED] for label in np.unique(heard.labels)]
    return heard.embeddings[np.concatenate(rows)]
