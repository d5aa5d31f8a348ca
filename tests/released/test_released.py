"""Files that earlier releases wrote. Each folder was made by that release's own code, on the
synthetic sounds of inputs.py, with networks shrunk to a few thousand weights. Never remake them.
Of a checkpoint only the layout is kept: see checkpoints.py.

    0.1.0  run 1 and bundle 1 of the causal model
    0.2.0  run 2, its checkpoints and bundle 2 of TDCAM; an array file from edge-calibrate
    0.3.0  run 1 of the causal model with residual layers, and its checkpoint
    0.4.0  run 3, its checkpoint and bundle 3 of the multi-label causal model
"""

import logging
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

from edge import Listener
from edge.inference.bundle import load_bundle
from edge.inference.choose import open_backend
from edge.inference.manifest import PRECISIONS
from edge.inference.reference import TOLERANCES, try_backend
from export.bundle import export_bundle
from firmware_config.array_file import load_array
from tests.released import inputs
from tests.released.checkpoints import write_checkpoints
from tests.support.events import ends, error_deg, one_burst
from train.run import load_run
from train.training import train

HERE = Path(__file__).parent
WITH_BUNDLES = ["0.1.0", "0.2.0", "0.4.0"]
TDCAM = {"width": 2, "gru_units": 6, "gru_layers": 1, "mel_bands": 16, "batch": 4}
TDCAM |= {"segment_frames": 64, "masks": False}


def labels_heard(bundle):
    with Listener("tau-mic", bundle, precision="fp32") as listener:
        messages = listener.process(inputs.scene(np.random.default_rng(1))) + listener.flush()
    return list(dict.fromkeys(each["label"] for each in messages if each["label"] != "unknown"))


def weights_of(run):
    return torch.nn.utils.parameters_to_vector(load_run(run).network.parameters())


def test_an_array_file_keeps_its_channels_gains_and_positions():
    array = load_array(HERE / "0.2.0/gate.toml")
    raw = one_burst(load_array("respeaker-usb").positions_m) * [1, -1, 0.8, 1]
    with Listener(array) as listener:
        [event] = ends(listener.process(np.pad(raw, ((0, 0), (1, 1)))) + listener.flush())
    assert error_deg(event, 60, 20) < 10


@pytest.mark.parametrize("precision", PRECISIONS)
@pytest.mark.parametrize("release", WITH_BUNDLES)
def test_a_bundle_gives_the_outputs_that_it_gave_at_export(release, precision):
    bundle = load_bundle(HERE / release / "bundle")
    with open_backend(bundle, backend="onnxruntime", precision=precision) as backend:
        assert try_backend(backend, bundle).difference <= TOLERANCES[precision]


@pytest.mark.parametrize("release", WITH_BUNDLES)
def test_a_bundle_names_its_sounds(release):
    assert labels_heard(HERE / release / "bundle") == ["sweep", "rattle"]


@pytest.mark.parametrize("release", WITH_BUNDLES)
def test_a_run_exports_to_a_bundle_that_names_its_sounds(release, tmp_path):
    export_bundle(HERE / release / "run", tmp_path / "bundle")
    assert labels_heard(tmp_path / "bundle") == ["sweep", "rattle"]


@pytest.mark.parametrize(
    ("release", "write_data", "options"),
    [
        ("0.2.0", inputs.write_set, {"model": "tdcam", "changes": TDCAM | {"epochs": 52}}),
        ("0.3.0", inputs.write_clips, {"model": "causal", "start": "scratch", "minutes": 0.02}),
        ("0.4.0", inputs.write_clips, {"model": "causal", "start": "scratch", "minutes": 1.01}),
    ],
    ids=["tdcam", "single-label", "multi-label"],
)
def test_a_run_resumes_from_its_checkpoint(release, write_data, options, tmp_path, caplog):
    run = shutil.copytree(HERE / release / "run", tmp_path / "run")
    write_checkpoints(run)
    before = weights_of(run)
    with caplog.at_level(logging.INFO):
        train([write_data(tmp_path / "data")], run, **options)
    assert "Resuming" in caplog.text
    assert (weights_of(run) - before).norm() < 0.5 * before.norm()
    assert not torch.equal(weights_of(run), before)
