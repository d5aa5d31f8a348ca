"""Make a bundle from a run."""

import tempfile
from functools import partial
from math import ceil
from pathlib import Path

import onnx

from edge.inference.bundle import MANIFEST_NAME, checksum
from edge.inference.manifest import PRECISIONS, Manifest
from edge.inference.reference import REFERENCE_NAME
from export.graph import step_graph
from export.lowering import Lower, lower_within_bounds
from export.measure import Comparison, calibration_feeds
from export.precisions import to_fp16, to_int8
from export.reference import make_reference
from export.rules import faults
from firmware_config.atomic import is_new_or_empty
from firmware_config.errors import CheckFailed, EdgeError
from train.run import WEIGHTS_NAME, load_run

_CALIBRATION_SHARE = 0.1


def export_bundle(run_folder: Path, out: Path) -> Manifest:
    _check_target(out)
    run = load_run(run_folder)
    network, description = run.network, run.description
    split = ceil(len(run.held_out) * _CALIBRATION_SHARE)
    probe = Comparison(network, description, run.held_out[:split])
    validation = Comparison(network, description, run.held_out[split:] or run.held_out)
    graph = step_graph(network, description)
    feeds = calibration_feeds(network, description, run.held_out[:split])
    lowerings: dict[str, Lower] = {
        "fp32": lambda _: graph,
        "fp16": partial(to_fp16, graph),
        "int8": partial(to_int8, graph, feeds=feeds),
    }
    files = {WEIGHTS_NAME: (run_folder / WEIGHTS_NAME).read_bytes()}
    scores = {"checkpoint": validation.checkpoint}
    for precision in PRECISIONS:
        lowered, scores[precision] = lower_within_bounds(
            graph, precision, lowerings[precision], validation, probe
        )
        onnx.checker.check_model(lowered, full_check=True)
        if found := faults(lowered):
            raise CheckFailed(
                f"TensorRT 10.3 would refuse the {precision} graph: {'; '.join(found)}"
            )
        files[f"{precision}.onnx"] = lowered.SerializeToString()
    files[REFERENCE_NAME] = make_reference(description, files)
    checksums = {name: checksum(content) for name, content in files.items()}
    manifest = Manifest(**description.model_dump(), checksums=checksums, scores=scores)
    text = manifest.model_dump_json(indent=1, exclude_none=True)
    _write(out, files | {MANIFEST_NAME: text.encode() + b"\n"})
    return manifest


def _check_target(out: Path) -> None:
    if not ((out / MANIFEST_NAME).exists() or is_new_or_empty(out)):
        raise EdgeError(f"{out}: exists, and is not a bundle; give --out a new or empty folder")


def _write(out: Path, files: dict[str, bytes]) -> None:
    """Nothing is moved into place until all is written. Other files in `out` are left alone."""
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=out if out.exists() else out.parent) as draft:
            for name, content in files.items():
                Path(draft, name).write_bytes(content)
            out.mkdir(exist_ok=True)
            for name in files:
                Path(draft, name).replace(out / name)
    except OSError as error:
        raise EdgeError(f"{out}: {error.strerror}; choose another --out") from error
