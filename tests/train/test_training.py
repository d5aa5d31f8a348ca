import json
import shutil

import numpy as np
import pytest
import soundfile
import torch

from edge.inference.manifest import ModelDescription
from firmware_config.errors import EdgeError
from tests.support.commands import assert_refused, run
from train.clips.examples import Examples
from train.clips.library import read_clip, read_libraries
from train.models import build_network

DESCRIPTION = ModelDescription(model="causal", classes=("a",), thresholds={"a": 0.5})


def test_steps_equal_the_whole_and_never_see_the_future():
    torch.manual_seed(0)
    network, features = build_network(DESCRIPTION).eval(), torch.rand(1, 2, 80, 64)
    whole, _ = network(features, network.initial_state())
    state = network.initial_state()
    for index, step in enumerate(features.split(8, dim=2)):
        logits, state = network(step, state)
        assert torch.allclose(logits[0, 0], whole[0, index], atol=1e-5)
    assert torch.allclose(
        network.forward_packed(features[0], torch.arange(10)[None]), whole, atol=1e-5
    )


def test_long_silences_are_cut_from_a_clip_at_any_rate(tmp_path):
    burst = np.random.default_rng(0).uniform(-0.5, 0.5, 22050)
    audio = np.concatenate([np.zeros(88200), burst, np.zeros(132300), burst, np.zeros(88200)])
    soundfile.write(tmp_path / "clip.wav", audio, 44100)
    clip = read_clip(tmp_path / "clip.wav", 16000)
    assert (clip.stops - clip.starts) / 16000 == pytest.approx([0.5, 0.5], abs=0.04)
    assert len(clip.samples) / 16000 == pytest.approx(1.6, abs=0.1)


def test_held_out_clips_are_not_trained_on_and_other_folders_teach_unknown(clips):
    training, held_out = read_libraries([clips], ["hiss"], 16000)
    assert [[len(folder) for folder in each] for each in training.folders] == [[7], [7, 7]]
    [[held]] = held_out.folders[0]
    assert not any(np.array_equal(held.samples, each.samples) for each in training.folders[0][0])


def test_examples_follow_their_seed(clips):
    library, _ = read_libraries([clips], ["hiss"], 16000)
    first, again, other = (next(iter(Examples(library, DESCRIPTION, [seed]))) for seed in (1, 1, 2))
    assert np.array_equal(first.features, again.features)
    assert not np.array_equal(first.features, other.features)


def test_a_missing_class_or_a_wrong_layout_is_refused(clips):
    with pytest.raises(EdgeError, match="'dog' needs a folder"):
        read_libraries([clips], ["dog"], 16000)
    with pytest.raises(EdgeError, match="<class>/<clip>"):
        read_libraries([clips / "hiss"], None, 16000)


def test_an_unknown_model_is_refused(clips, tmp_path):
    assert_refused(run("edge-train", clips, "--model", "big", "--out", tmp_path / "run"), "causal")
    assert not (tmp_path / "run").exists()


def test_a_run_resumes_but_not_with_other_classes(clips, trained_run, tmp_path):
    folder = shutil.copytree(trained_run, tmp_path / "run")
    arguments = [clips, "--out", folder, "--max-minutes", 0.42, "--classes"]
    assert_refused(run("edge-train", *arguments, "hiss,door knock"), "other classes")
    result = run("edge-train", *arguments, "sirène,door knock")
    assert "Resuming after 0.4 of" in result.stderr
    assert json.loads(result.stdout)["f_score"] > 0.6


def test_a_damaged_checkpoint_is_named(clips, tmp_path):
    (tmp_path / "last.ckpt").write_text("junk")
    assert_refused(run("edge-train", clips, "--out", tmp_path), "last.ckpt", "cannot be resumed")
