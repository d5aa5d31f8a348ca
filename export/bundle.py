"""Make a bundle from a run."""

import io
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import onnx

from edge.demo import sounds
from edge.inference.bundle import MANIFEST_NAME, checksum
from edge.inference.manifest import PRECISIONS, Manifest, ModelDescription
from edge.inference.onnx_backend import OnnxBackend
from edge.inference.reference import REFERENCE_NAME, run_stream
from export.graph import step_graph
from export.lowering import Lower, lower_within_bounds
from export.measure import Comparison, calibration_feeds, steps_of
from export.precisions import to_fp16, to_int8
from export.rules import faults
from firmware_config.errors import CheckFailed, EdgeError
from train.clips.examples import Examples
from train.clips.library import Clip, Library
from train.run import WEIGHTS_NAME, load_run

_CALIBRATION_SHARE = 0.1
_REFERENCE_STEPS = 10


def export_bundle(run_folder: Path, out: Path) -> Manifest:
    _check_target(out)
    run = load_run(run_folder)
    network, description = run.network, run.description
    split = round(len(run.held_out) * _CALIBRATION_SHARE)
    probe = Comparison(network, description, run.held_out[:split])
    validation = Comparison(network, description, run.held_out[split:])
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
    files[REFERENCE_NAME] = _reference(description, files)
    checksums = {name: checksum(content) for name, content in files.items()}
    manifest = Manifest(**description.model_dump(), checksums=checksums, scores=scores)
    _write(out, files | {MANIFEST_NAME: manifest.model_dump_json(indent=1).encode() + b"\n"})
    return manifest


def _reference(description: ModelDescription, files: dict[str, bytes]) -> bytes:
    """Inputs and each precision's outputs. The sounds are synthetic, so no training audio leaks."""
    rng = np.random.default_rng(0)
    made = [make(rng) for make in (sounds.siren, sounds.phone, sounds.knock, sounds.hiss)]
    long = [np.resize(each, 3 * sounds.RATE_HZ).astype(np.float32) for each in made]
    clips = [Clip(each, np.array([0]), np.array([len(each)])) for each in long]
    examples = Examples(Library(("any",), [[clips], [clips]]), description, [0], varied=False)
    streams = [steps_of(examples.render(0), description) for _ in range(24)]
    kept = [steps[:_REFERENCE_STEPS] for steps in streams if len(steps) >= _REFERENCE_STEPS][:8]
    arrays = {"features": np.array(kept, np.float16)}
    for precision in PRECISIONS:
        with OnnxBackend(files[f"{precision}.onnx"], precision) as backend:
            inputs = arrays["features"].astype(np.float32)
            arrays[precision] = np.array([run_stream(backend, steps) for steps in inputs])
    content = io.BytesIO()
    np.savez_compressed(content, **arrays)  # type: ignore[arg-type]
    return content.getvalue()


def _check_target(out: Path) -> None:
    if (
        out.exists()
        and not (out / MANIFEST_NAME).exists()
        and (out.is_file() or any(out.iterdir()))
    ):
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
