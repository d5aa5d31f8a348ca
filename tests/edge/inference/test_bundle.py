import json
import shutil

import pytest

from edge.inference.bundle import STARTER, load_bundle
from edge.inference.choose import open_backend
from edge.inference.manifest import PRECISIONS
from edge.inference.reference import TOLERANCES, try_backend
from tests.support.commands import assert_refused, run

CLASSES = """speech dog baby_cry siren gunshot chainsaw rooster knock doorslam cough laughter phone
glass_break smoke_alarm scream drone"""


@pytest.fixture
def copy(tmp_path):
    return shutil.copytree(STARTER, tmp_path / "bundle")


def test_the_starter_is_whole_and_small():
    bundle = load_bundle()
    bundle.verify()
    assert bundle.manifest.classes == tuple(CLASSES.split())
    assert sum(path.stat().st_size for path in STARTER.iterdir()) < 10e6


@pytest.mark.parametrize("precision", PRECISIONS)
def test_this_onnxruntime_gives_the_reference_outputs(precision):
    with open_backend(load_bundle(), backend="onnxruntime", precision=precision) as backend:
        assert try_backend(backend, load_bundle()).difference < TOLERANCES[precision]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"format_version": 5, "new": 1}, "upgrade edge-seld"),
        ({"thresholds": {}}, "no threshold for speech"),
        ({"front_end": {"fft_samples": 500}}, "fft_samples"),
        ({"front_end": {"mel_bands": 40}}, "does not fit"),
        ({"classes": ["dog"], "thresholds": {"dog": 0.5}}, "does not fit"),
        ({"classes": ["dog"], "thresholds": {"dog": 50}}, "thresholds.dog"),
        ({"classes": ["dog"]}, "which is no class"),
        ({"checksums": {}}, "has no fp32.onnx"),
    ],
)
def test_a_bad_manifest_is_refused(copy, change, cause):
    manifest = copy / "model.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | change))
    assert_refused(run("edge-run", "--demo", "--model", copy), copy, cause)


@pytest.mark.parametrize("command", [["edge-run", "--demo", "--model"], ["edge-compile"]])
@pytest.mark.parametrize(
    ("name", "cause"), [("model.json", "not valid JSON"), ("fp32.onnx", "wrong checksum")]
)
def test_a_cut_off_file_is_refused(copy, command, name, cause):
    (copy / name).write_bytes((copy / name).read_bytes()[:-20])
    assert_refused(run(*command, copy), name, cause)


def test_a_missing_file_is_refused(copy):
    (copy / "int8.onnx").unlink()
    assert_refused(run("edge-run", "--demo", "--model", copy), "int8.onnx")
