import numpy as np

from edge.classify.posterior_smoothing import smoothing_for
from edge.inference.manifest import ModelDescription

DESCRIPTION = ModelDescription(model="causal", classes=("a", "b"), thresholds={"a": 0.5, "b": 0.5})
A, B, NEITHER = np.eye(3)


def activities(rows, **changes):
    smoothing, given = smoothing_for(DESCRIPTION.model_copy(update=changes)), []
    for row in rows:
        smoothing.add(row)
        given.append(smoothing.activity)
    smoothing.settle()
    return np.array([*given, smoothing.activity])


def test_one_step_alone_does_not_pass_a_threshold_and_two_classes_can():
    assert activities([NEITHER, A * 0.95, NEITHER], multi_label=True)[:, 0].max() < 0.5
    assert activities([A + B] * 3, multi_label=True)[-1, :2].min() > 0.8


def test_a_network_is_restarted_only_while_it_holds_a_name_beside_another_sound():
    def restarts(scores):
        smoothing = smoothing_for(DESCRIPTION.model_copy(update={"multi_label": True}))
        return sum(smoothing.add(scores) or smoothing.needs_restart for _ in range(40))

    assert [restarts(each) for each in (A + NEITHER, A, NEITHER, 0.4 * A + NEITHER)] == [4, 0, 0, 0]


def test_a_single_label_networks_last_word_on_a_stretch_stands():
    assert activities([NEITHER] * 16 + [A] * 4)[-1, 0] > 0.5


def test_its_name_outlasts_the_doubt_after_a_restart_and_follows_a_change_of_sound():
    assert activities([A] * 24 + [NEITHER] * 4 + [A] * 20)[2:, 0].min() > 0.5
    assert activities([A] * 96 + [B] * 48)[-1, 1] > 0.5
