import logging
from dataclasses import replace

import pytest
import torch

from firmware_config.array_file import load_array
from firmware_config.errors import EdgeError
from train.fixed_array import choose
from train.fixed_array.choose import choose_recipe
from train.fixed_array.describe import complete
from train.models.recipe import PRESETS, Recipe, make_recipe
from train.sets.choose import read_data_set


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
        assert [width(None), width(120), width(300), width(5000)] == [16, 16, 32, 64]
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


def test_a_run_that_began_with_gcc_phat_resumes_with_it(tmp_path, two_cores):
    saved = {"recipe": "tuned", "size": "quarter", "inputs": ["log_mel", "gcc_phat"]}
    torch.save({"edge_seld": saved | {"format_version": 1}}, tmp_path / "events.ckpt")
    assert choose_recipe("tdcam", {}, 5, tmp_path).inputs == ("log_mel", "gcc_phat")


@pytest.mark.parametrize(
    ("array", "model", "changes", "expected"),
    [
        ("tau-mic", "tdcam", {}, ("band_directions", True)),
        ("ambix", "tdcam", {}, ("intensity", True)),
        ("ambix", "tdcam", {"recipe": "paper"}, ("intensity", False)),
        ("tau-mic", "tdcam", {"recipe": "paper"}, ("gcc_phat", False)),
        ("tau-mic", "ssl-rc", {}, ("gcc_phat", False)),
        ("respeaker-usb", "tdcam", {}, ("gcc_phat", False)),
    ],
)
def test_only_the_tuned_tdcam_of_a_solid_array_is_refined(scenes, array, model, changes, expected):
    data = replace(read_data_set([scenes], None, 1), array=load_array(array))
    recipe = complete(make_recipe(model, changes), data)
    assert (recipe.inputs[1], recipe.refine) == expected


def test_the_tuned_recipe_takes_phases_between_microphones():
    assert make_recipe("ssl-rc", {"inputs": ["real", "imaginary"]}).inputs == ("cross_spectrum",)
    assert make_recipe("seldnet", {}).inputs == ("compressed_magnitude", "phase_difference")
