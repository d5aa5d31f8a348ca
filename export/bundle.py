"""Make a bundle from a run."""

from functools import partial
from math import ceil
from pathlib import Path

from edge.inference.manifest import PRECISIONS, Manifest
from edge.inference.reference import REFERENCE_NAME
from export.folder import check_target, checked_content, write_bundle
from export.graph import step_graph
from export.lowering import Lower, lower_within_bounds
from export.measure import Comparison, calibration_feeds
from export.precisions import to_fp16, to_int8
from export.reference import make_reference
from train.run import WEIGHTS_NAME, load_run

_CALIBRATION_SHARE = 0.1


def export_bundle(run_folder: Path, out: Path) -> Manifest:
    check_target(out)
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
        files[f"{precision}.onnx"] = checked_content(lowered, precision)
    files[REFERENCE_NAME] = make_reference(description, files)
    return write_bundle(out, description, files, scores)
