import json
import shutil
import unicodedata

import av
import numpy as np
import pytest
import soundfile
import torch
from scipy.signal import resample_poly

from edge.inference.bundle import STARTER
from edge.inference.manifest import ModelDescription
from firmware_config.errors import EdgeError
from tests.support.commands import run
from train.clips.background import read_background
from train.clips.examples import Examples
from train.clips.library import read_libraries, with_synthetic
from train.clips.scoring import choose_thresholds, confusions
from train.clips.start import read_start, starting_network
from train.models import build_network
from train.models.causal import USUAL_SIZE
from train.muon import Muon
from train.run import Example
from train.sets.folders import read_clip
from train.training import train

DESCRIPTION = ModelDescription(model="causal", classes=("a",), thresholds={"a": 0.5})


@pytest.mark.parametrize("size", [{}, USUAL_SIZE.model_dump()])
def test_steps_equal_the_whole_and_never_see_the_future(size):
    torch.manual_seed(0)
    network = build_network(DESCRIPTION.model_copy(update={"model_settings": size})).eval()
    features = torch.rand(1, 2, 80, 64)
    whole, _ = network(features, network.initial_state())
    state = network.initial_state()
    for index, step in enumerate(features.split(8, dim=2)):
        logits, state = network(step, state)
        assert torch.allclose(logits[0, 0], whole[0, index], atol=1e-5)
    packed = torch.cat([torch.rand(2, 16, 64), torch.zeros(2, 8, 64), features[0]], dim=1)
    second = network.embed_packed(packed, torch.arange(13) != 2, torch.arange(3, 13)[None])
    assert torch.allclose(network.head(second), whole, atol=1e-5)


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


def test_synthetic_clips_are_drawn_less_often_however_many_they_are(clips, tmp_path):
    shutil.copytree(clips / "door knock", tmp_path / "hiss")
    training, _ = read_libraries([clips], ["hiss"], 16000)
    library, rng = with_synthetic(training, [tmp_path], 16000), np.random.default_rng(0)
    drawn = [library.draw(0, rng).path.is_relative_to(tmp_path) for _ in range(1000)]
    assert np.mean(drawn) == pytest.approx(0.3, abs=0.04)


def test_muon_steps_alike_in_strong_and_weak_directions():
    torch.manual_seed(0)
    left, right = (torch.linalg.qr(torch.randn(64, 32))[0] for _ in range(2))
    weight, bias = torch.nn.Parameter(torch.zeros(64, 64)), torch.nn.Parameter(torch.zeros(64))
    weight.grad, bias.grad = left * torch.logspace(0, -1.5, 32) @ right.T, torch.ones(64)
    Muon([weight, bias], lr=1).step()
    moved = -(left.T @ weight @ right).diagonal()
    assert 0 < moved.max() < 2 * moved.min()
    assert torch.allclose(bias, -torch.ones(64))


def test_examples_follow_their_seed(clips):
    library, _ = read_libraries([clips], ["hiss"], 16000)
    first, again, other = (Examples(library, DESCRIPTION, [seed]).lesson() for seed in (1, 1, 2))
    assert np.array_equal(first.features, again.features)
    assert not np.array_equal(first.features, other.features)


def test_a_missing_class_or_a_wrong_layout_is_refused(clips):
    with pytest.raises(EdgeError, match="'dog' needs a folder"):
        read_libraries([clips], ["dog"], 16000)
    with pytest.raises(EdgeError, match="<class>/<clip>"):
        read_libraries([clips / "hiss"], None, 16000)


def test_an_unknown_model_is_refused(clips, tmp_path):
    with pytest.raises(EdgeError, match="choose from causal, tdcam"):
        train([clips], tmp_path / "run", model="big")
    assert not (tmp_path / "run").exists()


def test_a_run_resumes_with_its_classes_and_can_start_another(clips, trained_run, tmp_path):
    folder, names = shutil.copytree(trained_run, tmp_path / "run"), ["sirène", "door knock"]
    site = np.random.default_rng(0).normal(0, 0.01, 16000 * 40)
    soundfile.write(tmp_path / "site.wav", site, 16000)
    with pytest.raises(EdgeError, match="other classes"):
        train([clips], folder, model="causal", classes=["hiss", "door knock"])
    arguments = [clips, "--out", folder, "--max-minutes", 0.01, "--classes", ",".join(names)]
    assert "Resuming after 0." in run("edge-train", *arguments).stderr
    arguments = ["--start", folder, "--out", tmp_path / "more", "--max-minutes", 0.02, "--classes"]
    result = run(
        "edge-train", clips, *arguments, ",".join(names), "--background", tmp_path / "site.wav"
    )
    scores = json.loads(result.stdout)
    assert scores["f_score"] > 0.6
    assert scores["false_names_per_hour"]["background"] == 0


def test_training_starts_from_the_starter_and_a_class_of_its_keeps_its_output():
    classes = ("moo", "dog")
    description = ModelDescription(model="causal", classes=classes, thresholds={"moo": 1, "dog": 1})
    started = starting_network(description, read_start("starter"))[1].state_dict()
    with np.load(STARTER / "weights.npz") as old:
        assert np.array_equal(started["gru.weight_hh_l0"], old["gru.weight_hh_l0"])
        assert np.array_equal(started["head.1.weight"][1:], old["head.1.weight"][[1, -1]])
    fresh = starting_network(description, None)[1].state_dict()
    assert not torch.equal(fresh["gru.weight_hh_l0"], started["gru.weight_hh_l0"])


def test_a_class_that_other_sounds_are_taken_for_gets_the_higher_threshold():
    thresholds = {"a": 1, "b": 1}
    description = ModelDescription(
        model="causal", classes=("a", "b"), thresholds=thresholds, multi_label=True
    )
    rows = {0: [0.99, 0, 0.01], 1: [0, 0.72, 0.3], 2: [0.68, 0, 0.32]}
    examples = [Example(None, label, 12) for label in rows]
    probabilities = [np.tile(row, (12, 1)) for row in rows.values()]
    assert choose_thresholds(description, examples, probabilities, True) == {"a": 0.7, "b": 0.5}
    assert choose_thresholds(description, examples, probabilities, False) == {"a": 0.7, "b": 0.3}
    lax = description.with_thresholds({"a": 0.5, "b": 0.5})
    assert confusions(lax, examples, probabilities) == {"unknown": {"a": 1.0}}


def test_clips_are_read_in_a_phones_format_and_with_a_macs_accents(clips, tmp_path):
    folder = tmp_path / unicodedata.normalize("NFD", "sirène")
    shutil.copytree(clips / "sirène", folder)
    shutil.copytree(clips / "hiss", tmp_path / "__MACOSX")
    shutil.copy(folder / "clip 0.flac", folder / "clip 0 copy.flac")
    (folder / "list.m3u8").write_text("#EXTM3U\n#EXTINF:1,\nclip 1.flac\n#EXT-X-ENDLIST\n")
    tone = np.sin(np.arange(44100, dtype=np.float32) / 9)[None] / 2
    with av.open(folder / "a memo.m4a", "w") as memo:
        frame = av.AudioFrame.from_ndarray(tone, "fltp", "mono")
        frame.rate, stream = 44100, memo.add_stream("aac", 44100, layout="mono")
        memo.mux([*stream.encode(frame), *stream.encode()])
    training, _ = read_libraries([tmp_path], None, 16000)
    assert training.classes == ("sirène",)
    [[memo, *others]], [other_sounds] = training.folders
    assert (len(memo.samples) / 16000, len(others)) == (pytest.approx(1, abs=0.1), 7)
    assert len(other_sounds) > 100


def test_one_clip_in_two_classes_is_refused_at_any_gain_and_rate(clips, tmp_path):
    copy = shutil.copytree(clips, tmp_path / "clips")
    audio, _ = soundfile.read(copy / "sirène/clip 3.flac")
    soundfile.write(copy / "hiss/stray.wav", resample_poly(audio, 3, 1) / 5, 48000)
    with pytest.raises(EdgeError, match=r"clip 3.flac: is the same sound as .*stray.wav"):
        read_libraries([copy], None, 16000)


def test_the_end_of_a_background_recording_is_held_out(tmp_path):
    soundfile.write(tmp_path / "site.wav", np.random.default_rng(0).normal(0, 0.1, 8000 * 60), 8000)
    background = read_background([tmp_path], 16000)
    assert len(background.held_out_audio[0]) / 16000 == pytest.approx(15, abs=3)
    assert len(background.training) == pytest.approx(3 * len(background.held_out), abs=3)
    with pytest.raises(EdgeError, match="--background"):
        read_background([tmp_path / "missing.wav"], 16000)


def test_a_damaged_checkpoint_is_named(clips, tmp_path):
    (tmp_path / "last.ckpt").write_text("junk")
    with pytest.raises(EdgeError, match=r"last.ckpt: cannot be resumed"):
        train([clips], tmp_path, model="causal", classes=["hiss"])
