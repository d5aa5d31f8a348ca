import json
import shutil

import numpy as np
import pytest

from calibrate.doctor.model import check_backend
from edge import EdgeError
from edge.classify.tagger_features import WINDOW_SAMPLES, log_mel
from edge.inference.bundle import checksum, load_bundle
from edge.inference.choose import open_backend
from edge.inference.manifest import PRECISIONS
from edge.service.model_update import bundle_files, check_bundle
from export.command import export_command
from firmware_config.errors import CheckFailed
from firmware_config.settings import Settings
from tests.support.commands import assert_refused, run
from tests.support.stand_in_yamnet import STAND_IN, accept_stand_in
from tests.support.wide import wide_model
from train.tagger.model import WideModel

PROMISED = """cat cow sheep pig frog crow hen bird insect snore sneeze applause footsteps
toilet_flush vacuum_cleaner typing
doorbell alarm_clock music car_horn vehicle train aircraft helicopter
church_bell fireworks thunder rain wind water""".split()  # noqa: SIM905


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wide")
    (folder / "yamnet.tflite").write_bytes(STAND_IN)
    with pytest.MonkeyPatch.context() as monkeypatch:
        accept_stand_in(monkeypatch)
        export_command("wide", folder / "bundle", folder / "yamnet.tflite")
    return load_bundle(folder / "bundle")


def test_it_has_the_starters_classes_and_the_promised_ones(bundle):
    assert set(bundle.manifest.classes) >= {*load_bundle().manifest.classes, *PROMISED}
    assert bundle.read("fp32.onnx") == load_bundle().read("fp32.onnx")


@pytest.mark.parametrize("precision", PRECISIONS)
def test_each_precision_opens_and_passes_the_doctor(bundle, precision):
    assert check_backend(Settings(precision=precision), bundle).result == "ok"
    with open_backend(bundle, precision=precision) as backend:
        assert backend.tagger.precision == precision
        scores = backend.tagger.infer(log_mel(np.zeros(WINDOW_SAMPLES))[None])
    assert scores.shape == (1, len(bundle.manifest.classes) + 521)
    assert np.isfinite(scores).all()


def test_a_model_update_copies_the_tagger_and_refuses_one_with_other_answers(bundle, tmp_path):
    assert bundle_files(bundle.folder).keys() == {each.name for each in bundle.folder.iterdir()}
    folder = shutil.copytree(bundle.folder, tmp_path / "bundle")
    settings = Settings(model=folder, array="tau-mic")
    check_bundle(settings)
    path, manifest = (
        folder / "tagger.reference.npz",
        json.loads((folder / "model.json").read_text()),
    )
    with np.load(path) as old:
        np.savez(path, **{**old, "fp32": 1 - old["fp32"]})
    with pytest.raises(EdgeError, match=r"tagger\.reference\.npz: wrong checksum"):
        check_bundle(settings)
    manifest["checksums"][path.name] = checksum(path.read_bytes())
    (folder / "model.json").write_text(json.dumps(manifest))
    with pytest.raises(CheckFailed, match="differs from its own reference"):
        check_bundle(settings)


def test_a_run_that_is_called_wide_is_exported_in_place_of_the_shipped_head(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "wide").mkdir()
    model = wide_model(cat=3)
    model.save_run(tmp_path / "wide")
    export_command("wide", tmp_path / "bundle")
    assert np.array_equal(WideModel.load(tmp_path / "bundle").head.bias, model.head.bias)


def test_a_wrong_backbone_is_refused_and_nothing_is_written(tmp_path):
    (tmp_path / "other.tflite").write_bytes(STAND_IN)
    options = ["--out", tmp_path / "bundle", "--backbone", tmp_path / "other.tflite"]
    assert_refused(run("edge-export", "wide", *options), "other.tflite", "SHA-256")
    assert not (tmp_path / "bundle").exists()
