import numpy as np

from edge.classify.posterior_smoothing import PosteriorSmoothing
from edge.inference.manifest import ModelDescription

DESCRIPTION = ModelDescription(model="causal", classes=("a", "b"), thresholds={"a": 0.5, "b": 0.5})
A, B, NEITHER = np.eye(3)


def labels(rows):
    evidence, given = PosteriorSmoothing(DESCRIPTION), []
    for step, row in enumerate(rows):
        evidence.add(row, step % DESCRIPTION.memory_steps + 1)
        given.append(evidence.label)
    evidence.settle()
    return [*given, evidence.label]


def test_the_networks_last_word_on_a_stretch_stands():
    assert labels([NEITHER] * 16 + [A] * 4)[-1] == "a"


def test_a_name_outlasts_the_doubt_after_a_restart_and_follows_a_change_of_sound():
    assert set(labels([A] * 24 + [NEITHER] * 4 + [A] * 20)[2:]) == {"a"}
    assert labels([A] * 96 + [B] * 48)[-1] == "b"
