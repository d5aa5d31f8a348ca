"""The abort itself happens only on ARM, where `python -m tools.device.check` meets it."""

from tests.support.commands import run

PROGRAM = """
import pathlib
from edge.inference import offline_cores
offline_cores._load_copy()
from edge.inference.bundle import load_bundle
from edge.inference.choose import open_backend
from edge.inference.reference import try_backend
bundle = load_bundle()
assert try_backend(open_backend(bundle, backend="onnxruntime"), bundle).difference < 1e-4
maps = pathlib.Path("/proc/self/maps").read_text().splitlines()
print({line.endswith("(deleted)") for line in maps if "pybind11_state" in line})
"""


def test_onnxruntime_runs_from_the_copy_alone_and_leaves_no_file():
    result = run("python", "-c", PROGRAM)
    assert result.stdout == "{True}\n", result.stderr
