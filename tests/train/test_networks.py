import math

import pytest
import torch

from firmware_config.errors import EdgeError
from firmware_config.geometry import unit_vector
from tests.support.models import TINY, untrained
from train.models import build_network
from train.models.recipe import make_recipe
from train.models.trunks import EfficientChannelAttention, Residual
from train.sets.labels import TAU_CLASSES


def weights(module):
    return sum(each.numel() for each in module.parameters())


def test_the_networks_have_the_published_sizes():
    assert weights(build_network(untrained("two-stage", TAU_CLASSES, two_stages=False))) == 5890977
    tdcam = build_network(untrained("tdcam", TAU_CLASSES))
    assert [round(weights(each) / 1e6, 1) for each in tdcam.branches.values()] == [7.1, 7.1]


def test_ssl_rc_has_five_residual_blocks_and_an_output_for_every_frame():
    network = build_network(untrained("ssl-rc")).eval()
    assert sum(isinstance(each, Residual) for each in network.modules()) == 5
    [attention] = (e for e in network.modules() if isinstance(e, EfficientChannelAttention))
    assert attention.mix.kernel_size == (3,)
    scores, _ = network.scores(torch.randn(1, 10, 64, 64), network.initial_state())
    assert scores.shape == (1, 64, 1, 4)


def loss_of(stage, output, **changes):
    """Class a is active at azimuth 170 and elevation 10, and b is silent."""
    targets = torch.tensor([[1, math.radians(170), math.radians(10)], [0, 0, 0]]).expand(
        1, 16, 2, 3
    )
    network = build_network(untrained("tdcam", **TINY, **changes))
    return network.loss(stage, torch.tensor([[output]]), targets).item()


def test_the_direction_loss_is_masked_and_wraps_unless_told_not_to():
    angles = [math.radians(each) for each in (-170, 77, 15, -33)]
    assert math.degrees(loss_of("directions", angles)) == pytest.approx(20 + 5, abs=1e-3)
    assert math.degrees(loss_of("directions", angles, wrap=False)) == pytest.approx(345, abs=1e-3)
    joint = loss_of("joint", [0, 0, *angles], two_stages=False)
    assert joint == pytest.approx(0.2 * math.radians(25) + 0.8 * math.log(2), abs=1e-5)


def test_the_tuned_loss_is_the_distance_with_height_counting_for_more():
    x, y, z = unit_vector(170, 10).tolist()
    tuned = {"recipe": "tuned", "directions_gamma": 1, "pair": False}
    exact, level, high = (
        loss_of("directions", [0, 0, x + aside, 7, y, 7, z + up, 7], **tuned)
        for aside, up in ((0, 0), (0.2, 0), (0, 0.2))
    )
    assert [exact, level, high] == pytest.approx([0, 0.2, 0.3], abs=1e-5)


def test_a_false_class_costs_as_much_as_a_missed_one():
    assert loss_of("events", [9.0, 9.0]) == pytest.approx(loss_of("events", [-9.0, -9.0]))


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"widht": 3}, "did you mean width"),
        ({"inputs": ["log_mel", "phase"]}, "cannot be stacked"),
        ({"fft_samples": 1000}, "fft_samples"),
    ],
)
def test_a_wrong_setting_is_named(changes, words):
    with pytest.raises(EdgeError, match=words):
        make_recipe("tdcam", changes)
