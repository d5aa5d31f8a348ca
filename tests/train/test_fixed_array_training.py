"""Fixed-array models from scenes to events, small enough to learn in seconds."""

import json
import shutil

import numpy as np
import pytest
import soundfile
import torch

from edge import Listener
from export.bundle import export_bundle
from firmware_config.array_file import load_array
from firmware_config.errors import EdgeError
from tests.support.commands import assert_refused, command_line, messages_of, run
from tests.support.models import TINY, as_options
from train.evaluation.data_set import answer
from train.fixed_array.task import Stage
from train.run import load_run
from train.training import train

QUICK = TINY | {"segment_frames": 64, "learning_rate": 0.01, "events_rate_factor": 1}


@pytest.fixture(scope="module")
def tdcam(scenes, tmp_path_factory):
    folder = tmp_path_factory.mktemp("tdcam")
    changes = QUICK | {"epochs": 20, "width": 8, "gru_units": 16}
    changes |= {"overlap_share": 0, "swaps": False}  # So few steps can only learn by heart.
    train([scenes], folder / "run", model="tdcam", changes=changes)
    export_bundle(folder / "run", folder / "bundle")
    return folder


def weights_of(folder):
    return torch.nn.utils.parameters_to_vector(load_run(folder).network.parameters())


def test_tdcam_learns_its_training_split_and_int8_scores_as_the_run_does(scenes, tdcam):
    exact = answer([scenes], tdcam / "run", split="train").scores()
    assert exact["f_score"] > 0.7
    assert exact["doa_error_deg"] < 45  # A guess is 90 degrees off.
    lowered = answer([scenes], tdcam / "bundle", split="train", precision="int8").scores()
    assert lowered["f_score"] == pytest.approx(exact["f_score"], abs=0.06)
    assert answer([scenes], tdcam / "run", split="train", undivided=True).scores()["f_score"] > 0.3
    assert (tdcam / "run/curves.png").exists()


def test_written_predictions_score_as_the_model_did(scenes, tdcam, tmp_path):
    arguments = [scenes, "--model", tdcam / "bundle", "--split", "train", "--out", tmp_path / "out"]
    [direct] = messages_of(run("edge-eval", *arguments, "--plots", 1))
    assert len(list(tmp_path.glob("out/*.png"))) == 1
    copy = shutil.copytree(scenes, tmp_path / "set", ignore=shutil.ignore_patterns("split[12]*"))
    folders = ["--reference", copy / "metadata_dev", "--predictions", tmp_path / "out"]
    [from_files] = messages_of(run("edge-eval", *folders, "--metrics", "dcase2019"))
    for key in ("error_rate", "f_score", "doa_error_deg", "frame_recall"):
        assert from_files[key] == pytest.approx(direct[key])


def test_an_evaluation_set_is_scored_or_without_labels_answered(scenes, tdcam, tmp_path):
    root = tmp_path / "set"
    for kind, suffix in (("mic", "wav"), ("metadata", "csv")):
        (root / f"{kind}_eval").mkdir(parents=True)
        shutil.copy(
            next(scenes.glob(f"{kind}_dev/split1*")), root / f"{kind}_eval/split0_1.{suffix}"
        )
    shutil.copy(scenes / "classes.txt", root)
    assert answer([root], tdcam / "bundle").scores() == answer([scenes], tdcam / "bundle").scores()
    shutil.rmtree(root / "metadata_eval")
    with pytest.raises(EdgeError, match="no metadata_eval"):
        answer([root], tdcam / "bundle")
    options = ["--model", tdcam / "bundle", "--out", tmp_path / "out", "--plots", 0]
    assert messages_of(run("edge-eval", root, *options)) == [{"files": 1}]
    assert (tmp_path / "out/split0_1.csv").read_text()


def test_it_runs_on_its_own_array_however_the_input_is_cut(scenes, tdcam, burst_file, square_file):
    [path] = scenes.glob("mic_dev/split3*")
    model = ["--model", tdcam / "bundle", "--precision", "fp32"]
    whole = messages_of(run("edge-run", path, "--array", "tau-mic", *model))
    assert sum(m["phase"] == "start" for m in whole) == sum(m["phase"] == "end" for m in whole) > 2
    audio, rate_hz = soundfile.read(path, dtype="int16")
    with Listener(
        "tau-mic", tdcam / "bundle", sample_rate_hz=rate_hz, precision="fp32"
    ) as listener:
        cut = [m for piece in np.array_split(audio, 333) for m in listener.process(piece)]
        cut += listener.flush()
    assert next(m for m in whole if m["phase"] == "end")["ended_by"] == "silence"
    keys = ("phase", "label", "azimuth", "onset", "offset", "t")
    assert [[m[k] for k in keys] for m in cut] == [[m[k] for k in keys] for m in whole]
    assert_refused(run("edge-run", burst_file, "--array", square_file, *model), "edge-synth")


def test_it_listens_to_a_card_and_is_profiled(scenes, tdcam, card):
    audio, rate_hz = soundfile.read(next(scenes.glob("mic_dev/split3*")))
    options = ["--array", "tau-mic", "--model", tdcam / "bundle", "--duration", 4]
    [report] = messages_of(run("edge-profile", "alsa:mic", *options, env=card(audio, rate_hz)))
    assert report["messages"] >= 2
    assert report["algorithmic_delay_ms"]["hop"] == 320


def test_a_run_that_was_killed_ends_with_the_same_weights(scenes, tmp_path, monkeypatch):
    def run_in(name):
        train([scenes], tmp_path / name, model="tdcam", changes=QUICK | {"epochs": 0.5})
        return weights_of(tmp_path / name)

    def die_in_the_second_stage(self, *_):
        if self.stage == "directions" and self.global_step == 3:
            self.trainer.save_checkpoint(tmp_path / "killed/directions.ckpt")
            raise MemoryError

    with monkeypatch.context() as patch, pytest.raises(MemoryError):
        patch.setattr(Stage, "on_train_batch_end", die_in_the_second_stage)
        run_in("killed")
    assert torch.allclose(run_in("killed"), run_in("whole"), atol=1e-6)
    with pytest.raises(EdgeError, match="other width"):
        train([scenes], tmp_path / "whole", model="tdcam", changes=QUICK | {"width": 2})
    with pytest.raises(EdgeError, match="holds a run of tdcam"):
        train([scenes], tmp_path / "whole", model="two-stage", changes=QUICK)


def test_the_second_stage_starts_from_the_feature_layers_of_the_first(scenes, tmp_path):
    changes = QUICK | {"epochs": 0.01, "learning_rate": 1e-6, "mixed_precision": True}
    changes["recipe"] = "paper"
    train([scenes], tmp_path, model="two-stage", changes=changes)
    first, second = load_run(tmp_path).network.branches.values()
    assert torch.allclose(first.trunk.layers[0].weight, second.trunk.layers[0].weight, atol=1e-5)
    assert not torch.allclose(first.gru.weight_ih_l0, second.gru.weight_ih_l0, atol=1e-2)


def test_two_processes_share_a_time_budget_and_go_through_both_stages(scenes, tmp_path):
    arguments = [scenes, "--model", "tdcam", "--out", tmp_path / "run", "--max-minutes", 0.03]
    launch = ["--nproc-per-node", 2, "--rdzv-backend", "c10d", "--rdzv-endpoint", "127.0.0.1:0"]
    training = command_line("edge-train", *arguments, *as_options(QUICK))
    launch += ["--local-addr", "127.0.0.1", "--no-python"]
    [result] = messages_of(run("torchrun", *launch, *training, env={"GLOO_SOCKET_IFNAME": "lo"}))
    assert [each["steps"] > 0 for each in result["stages"].values()] == [True, True]
    assert weights_of(tmp_path / "run").isfinite().all()


def test_ssl_rc_learns_cells_from_directions_alone_and_stops_early(tmp_path):
    rng, array, rows = np.random.default_rng(0), load_array("respeaker-usb"), []

    def burst(delays):
        noise = rng.normal(0, 0.1, 24000)
        heard = np.column_stack([np.roll(noise, each) for each in (0, *delays, 0)])
        return np.pad(heard, ((8000, 8000), (0, 0))) + rng.normal(0, 1e-4, (40000, 6))

    sides = {0: (3, 0, -3, 0), 90: (0, 3, 0, -3), -90: (0, -3, 0, 3)}
    for azimuth, delays in sides.items():
        soundfile.write(tmp_path / f"{azimuth}.wav", burst(np.divide(delays, 2).astype(int)), 16000)
        rows.append(f"{azimuth}.wav,{azimuth},0")
    (tmp_path / "directions.csv").write_text("\n".join(["file,azimuth,elevation", *rows]))
    changes = QUICK | {"head": "azimuth", "residual_blocks": 1, "segment_frames": 16, "epochs": 12}
    train([tmp_path], tmp_path / "run", model="ssl-rc", array=array, changes=changes)
    assert answer([tmp_path], tmp_path / "run").scores()["cell_accuracy"] > 0.9
    export_bundle(tmp_path / "run", tmp_path / "bundle")
    with Listener(array, tmp_path / "bundle") as listener:
        end = (listener.process(burst((0, 1, 0, -1))) + listener.flush())[-1]
    assert (end["label"], end["elevation"]) == ("unknown", None)
    assert end["azimuth"] == pytest.approx(90, abs=5)

    stuck = changes | {"learning_rate": 5, "patience": 1, "epochs": 200}
    result = train([tmp_path], tmp_path / "stuck", model="ssl-rc", array=array, changes=stuck)
    assert result["stages"]["directions"]["steps"] < 100
    assert json.loads((tmp_path / "bundle/model.json").read_text())["format_version"] == 4


def test_seldnet_trains_on_a_later_years_set_and_is_scored_by_its_metrics(scenes, tmp_path):
    for split, number in (("train", 3), ("train", 4), ("test", 1)):
        for folder in ("mic_dev", "metadata_dev"):
            (tmp_path / folder / f"dev-{split}-tau").mkdir(parents=True, exist_ok=True)
        name = f"dev-{split}-tau/fold{number}_room1_mix001"
        shutil.copy(next(scenes.glob(f"mic_dev/split{number}*")), tmp_path / f"mic_dev/{name}.wav")
        rows = [f"{frame},2,0,{frame},10,150\n" for frame in range(149)]
        (tmp_path / f"metadata_dev/{name}.csv").write_text("".join(rows))
    changes = QUICK | {"segment_frames": 16, "fft_samples": 1024, "epochs": 2}
    train([tmp_path], tmp_path / "run", model="seldnet", changes=changes)
    scores = answer([tmp_path], tmp_path / "run").scores()
    assert scores["by_class"]["2"]["localization_recall"] > 0.9


def test_a_causal_run_is_scored_on_a_set_by_its_events(scenes, trained_run):
    scores = answer([scenes], trained_run, split="train").scores()
    assert scores["f_score_by_class"]["sirène"] > 0.6
    assert scores["unofficial_doa_error_without_grid_deg"] < 6
    assert_refused(run("edge-eval", scenes), "--model")
