"""Score a network on held-out examples as the device would name them, and choose its threshold."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from edge.inference.manifest import UNKNOWN, ModelDescription
from edge.naming.evidence import Evidence
from train.clips.examples import Example
from train.models import Causal

_MOST_UNKNOWN_NAMED = 0.05  # At any moment. Kinds of sound that it never met fare far worse.
_THRESHOLDS = [step / 20 for step in range(10, 19)]  # A name is likelier than not.


def step_probabilities(network: Causal, examples: Sequence[Example]) -> list[np.ndarray]:
    """For each example, (steps, classes + 1) from one pass over the whole of it."""
    network.eval()
    results = []
    with torch.inference_mode():
        for start in range(0, len(examples), 64):
            batch = examples[start : start + 64]
            features = torch.from_numpy(np.stack([each.features for each in batch]))
            logits, _ = network(features, network.initial_state(len(batch)))
            probabilities = logits.softmax(-1).numpy()
            results += [rows[: each.steps] for rows, each in zip(probabilities, batch, strict=True)]
    return results


def labels_given(description: ModelDescription, probabilities: np.ndarray) -> list[str]:
    """The label after each step, and last the one at the end."""
    evidence, labels = Evidence(description), []
    for heard, row in enumerate(probabilities, start=1):
        evidence.add(row, heard)
        labels.append(evidence.label)
    evidence.settle()
    return [*labels, evidence.label]


def with_threshold(description: ModelDescription, threshold: float) -> ModelDescription:
    thresholds = dict.fromkeys(description.classes, threshold)
    return description.model_copy(update={"thresholds": thresholds})


def choose_threshold(
    description: ModelDescription, examples: Sequence[Example], probabilities: list[np.ndarray]
) -> float:
    """The one with the best F-score, among those that leave most sounds of no class unnamed."""

    def merit(threshold: float) -> tuple[float, float]:
        scores = naming_scores(with_threshold(description, threshold), examples, probabilities)
        return -max(scores["unknown_named"], _MOST_UNKNOWN_NAMED), scores["f_score"]

    return max(_THRESHOLDS, key=merit)


def naming_scores(
    description: ModelDescription, examples: Sequence[Example], probabilities: list[np.ndarray]
) -> dict[str, Any]:
    names = [*description.classes, UNKNOWN]
    truth = np.array([names[each.label] for each in examples])
    histories = [labels_given(description, rows) for rows in probabilities]
    given = np.array([labels[-1] for labels in histories])

    def f_score(classes: Sequence[str]) -> float:
        true, found = np.isin(truth, classes), np.isin(given, classes)
        return round(float(2 * (true & (truth == given)).sum() / (true.sum() + found.sum())), 4)

    falsely_named = np.array([set(labels) != {UNKNOWN} for labels in histories])[truth == UNKNOWN]
    return {
        "f_score": f_score(description.classes),
        "unknown_named": round(float(falsely_named.sum() / max(1, len(falsely_named))), 4),
        "f_score_by_class": {name: f_score([name]) for name in names if name in truth},
    }
