"""Score a network on held-out examples as the device would name them, and choose thresholds."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from edge.classify.posterior_smoothing import smoothing_for
from edge.inference.manifest import UNKNOWN, ModelDescription
from train.run import Example

_MOST_UNKNOWN_NAMED = 0.05  # At any moment. Kinds of sound that it never met fare far worse.
_THRESHOLDS = [step / 20 for step in range(6, 19)]
_LEAST_ALLOWED = 0.02  # For one class, so that a single example does not decide.
_HEIGHT_COST = 0.15


def labels_given(description: ModelDescription, probabilities: np.ndarray) -> list[str]:
    """The label after each step, and last the one at the end."""
    smoothing, activities = smoothing_for(description), []
    for row in probabilities:
        smoothing.add(row)
        activities.append(smoothing.activity[:-1])
    smoothing.settle()
    rows = np.array([*activities, smoothing.activity[:-1]])
    peaks = np.maximum.accumulate(rows * (rows >= np.array(description.track_thresholds)))
    return [description.classes[each.argmax()] if each.any() else UNKNOWN for each in peaks]


def choose_thresholds(
    description: ModelDescription,
    examples: Sequence[Example],
    probabilities: list[np.ndarray],
    wary: bool,
) -> dict[str, float]:
    """For each class, the one with the best F-score.

    If `wary`, a name must also be likelier than not, and seldom go to an `unknown` example.
    Few clips are held out, so a higher threshold must be clearly better to be chosen.
    """
    truth, classes = _truth(description, examples), description.classes
    allowed = max(_MOST_UNKNOWN_NAMED / len(classes), _LEAST_ALLOWED) if wary else 1
    merits: dict[str, dict[float, tuple[float, float]]] = {name: {} for name in classes}
    for threshold in (each for each in _THRESHOLDS if each >= 0.5 or not wary):
        trial = description.with_thresholds(dict.fromkeys(classes, threshold))
        histories = [labels_given(trial, rows) for rows in probabilities]
        given = np.array([labels[-1] for labels in histories])
        for name in classes:
            falsely = _share(np.array([name in labels for labels in histories])[truth == UNKNOWN])
            f_score = _f_score(truth, given, [name]) - _HEIGHT_COST * threshold
            merits[name][threshold] = -max(falsely, allowed), f_score
    return {name: max(merit, key=merit.__getitem__) for name, merit in merits.items()}


def naming_scores(
    description: ModelDescription, examples: Sequence[Example], probabilities: list[np.ndarray]
) -> dict[str, Any]:
    truth, names = _truth(description, examples), [*description.classes, UNKNOWN]
    histories = [labels_given(description, rows) for rows in probabilities]
    given = np.array([labels[-1] for labels in histories])
    ever_named = np.array([set(labels) != {UNKNOWN} for labels in histories])
    return {
        "f_score": _f_score(truth, given, description.classes),
        "unknown_named": _share(ever_named[truth == UNKNOWN]),
        "f_score_by_class": {n: _f_score(truth, given, [n]) for n in names if n in truth},
    }


def confusions(
    description: ModelDescription, examples: Sequence[Example], probabilities: list[np.ndarray]
) -> dict[str, dict[str, float]]:
    """For each true class, the share of its examples that ended with each other label."""
    truth = _truth(description, examples)
    given = np.array([labels_given(description, rows)[-1] for rows in probabilities])
    found = {}
    for name in [*description.classes, UNKNOWN]:
        own = given[truth == name]
        if wrong := Counter(own[own != name].tolist()).most_common():
            found[name] = {other: round(count / len(own), 3) for other, count in wrong}
    return found


def _truth(description: ModelDescription, examples: Sequence[Example]) -> np.ndarray:
    return np.array([*description.classes, UNKNOWN])[[each.label for each in examples]]


def _f_score(truth: np.ndarray, given: np.ndarray, classes: Sequence[str]) -> float:
    true, found = np.isin(truth, classes), np.isin(given, classes)
    return round(float(2 * (true & (truth == given)).sum() / max(1, true.sum() + found.sum())), 4)


def _share(flags: np.ndarray) -> float:
    return round(float(flags.sum() / max(1, len(flags))), 4)
