import numpy as np
import pytest
import torch

from firmware_config.array_file import load_array
from train.fixed_array.describe import _is_crowded
from train.models import pair
from train.sets.layout import DataSet, Recording

FRONT, LEFT = [1.0, 0, 0], [0, 1.0, 0]
BOTH = torch.tensor([[1, 0, 0], [1, torch.pi / 2, 0], [0, 0, 0]])  # The third class is silent.


def loss(first, second, logits, targets=BOTH):
    return pair.loss(torch.tensor([*first, *second, *logits]), targets).item()


def test_the_order_of_the_two_directions_is_free_but_each_must_be_named():
    assert loss(FRONT, LEFT, [20, -20, 0]) == pytest.approx(0, abs=1e-5)
    assert loss(LEFT, FRONT, [-20, 20, 5]) == pytest.approx(0, abs=1e-5)
    between = [0.5, 0.5, 0]
    assert 0.1 < loss(FRONT, LEFT, [0, 0, 0]) < loss(between, between, [0, 0, 0])


def test_both_directions_learn_a_lone_source():
    lone = BOTH * torch.tensor([[1], [0], [0]])
    assert loss(FRONT, FRONT, [-3, 0, 0], lone) == pytest.approx(0, abs=1e-5)
    assert loss(FRONT, LEFT, [20, 0, 0], lone) == pytest.approx(2**0.5 / 2)


def test_two_classes_that_prefer_one_direction_still_get_one_each():
    found = pair.decode(torch.tensor([*FRONT, *LEFT, 2, 4, -9]), torch.tensor([0.9, 0.9, 0.01]))
    assert found[:2].numpy() == pytest.approx(np.array([LEFT, FRONT]), abs=0.01)


@pytest.mark.parametrize(("third_s", "crowded"), [((4, 4.5), False), ((2, 5), True)])
def test_a_set_with_three_sources_at_once_is_told(tmp_path, third_s, crowded):
    splits = {"train": [Recording(tmp_path, np.array([(0, 6), (1, 10), third_s]))]}
    assert _is_crowded(DataSet(tmp_path, load_array("ambix"), (), "dcase2023", splits)) == crowded
