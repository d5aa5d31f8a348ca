import logging

import pytest
import torch

from firmware_config.errors import EdgeError
from train.fixed_array import choose
from train.fixed_array.choose import choose_recipe
from train.models.recipe import PRESETS, Recipe, make_recipe


@pytest.fixture
def two_cores(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(choose, "usable_cores", lambda: 2)


@pytest.mark.parametrize("model", PRESETS)
def test_the_papers_recipe_is_as_published_whatever_the_machine(model, tmp_path, two_cores):
    assert choose_recipe(model, {"recipe": "paper"}, 5, tmp_path) == Recipe(**PRESETS[model])


def test_a_cpu_gets_a_size_for_its_time_and_is_told(tmp_path, two_cores, caplog):
    def width(minutes, **changes):
        return choose_recipe("tdcam", changes, minutes, tmp_path).width

    with caplog.at_level(logging.INFO):
        assert [width(None), width(5), width(120), width(5000)] == [16, 16, 32, 64]
    assert "--set size=full" in caplog.text
    assert width(5, size="full") == width(5, width=64) == 64
    assert choose_recipe("tdcam", {"width": 64}, 5, tmp_path).mel_bands == 96


def test_a_gpu_gets_the_full_size(tmp_path, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    assert choose_recipe("ssl-rc", {}, 5, tmp_path).size == "full"


@pytest.mark.parametrize(
    ("saved", "expected"),
    [({}, ("paper", "full")), ({"recipe": "tuned", "size": "quarter"}, ("tuned", "quarter"))],
)
def test_a_resumed_run_keeps_its_recipe_and_size(tmp_path, two_cores, saved, expected):
    torch.save({"edge_seld": saved | {"format_version": 1}}, tmp_path / "events.ckpt")
    recipe = choose_recipe("tdcam", {}, 120, tmp_path)
    assert (recipe.recipe, recipe.size) == expected
    with pytest.raises(EdgeError, match=f"recipe={expected[0]}"):
        choose_recipe("tdcam", {"recipe": "paper" if saved else "tuned"}, 120, tmp_path)


def test_the_tuned_recipe_takes_phases_between_microphones():
    assert make_recipe("ssl-rc", {"inputs": ["real", "imaginary"]}).inputs == ("cross_spectrum",)
    assert make_recipe("seldnet", {}).inputs == ("compressed_magnitude", "phase_difference")
