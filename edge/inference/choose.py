"""Pick a back end and a precision for a bundle, and say why."""

import logging
from pathlib import Path
from typing import get_args

from edge.inference.backend import Backend
from edge.inference.bundle import Bundle
from edge.inference.manifest import PRECISIONS, Precision
from edge.inference.reference import try_backend
from edge.inference.trt.engines import Engines, fastest
from edge.inference.trt.library import TensorRtError
from firmware_config.errors import EdgeError
from firmware_config.settings import BackendName, PrecisionChoice, default_state_dir

log = logging.getLogger(__name__)

_CLEARLY_FASTER = 0.8


def open_backend(
    bundle: Bundle,
    *,
    backend: BackendName = "auto",
    precision: PrecisionChoice = "auto",
    slots: int = 1,
    state_dir: str | Path | None = None,
) -> Backend:
    for value, choices in (
        (backend, get_args(BackendName)),
        (precision, get_args(PrecisionChoice)),
    ):
        if value not in choices:
            raise EdgeError(f"{value!r} is not one of {', '.join(choices)}")
    bundle.verify()
    opened = _open(bundle, backend, precision, slots, Path(state_dir or default_state_dir()))
    manifest = bundle.manifest
    found = [
        opened.features_shape,
        opened.scores_shape,
        opened.tagger and opened.tagger.scores_shape,
    ]
    tagger_shape = manifest.tagger and manifest.tagger.output_shape
    if found != [manifest.step_shape, manifest.output_shape, tagger_shape]:
        opened.close()
        raise EdgeError(
            f"{bundle.folder}: the manifest does not fit the network; rerun edge-export"
        )
    return opened


def _open(
    bundle: Bundle, backend: BackendName, precision: PrecisionChoice, slots: int, state: Path
) -> Backend:
    reason = "it was asked for"
    if backend != "onnxruntime":
        try:
            return _open_tensorrt(bundle, precision, slots, state)
        except TensorRtError as error:
            if backend == "tensorrt":
                raise
            reason = str(error).partition(";")[0]
    # Late, because TensorRT has no need of it.
    from edge.inference.onnx_backend import OnnxBackend

    def open_in(chosen: Precision) -> Backend:
        opened = OnnxBackend(bundle.read(f"{chosen}.onnx"), chosen, slots)
        if bundle.manifest.tagger:
            opened.tagger = OnnxBackend(bundle.tagger.read(f"{chosen}.onnx"), chosen)
        return opened

    opened = open_in("fp32" if precision == "auto" else precision)
    # On a CPU, FP16 never pays, and INT8 only in a large network.
    if precision == "auto" and bundle.manifest.fixed_array:
        rival = open_in("int8")
        times_ms = [try_backend(each, bundle).step_ms for each in (rival, opened)]
        opened = rival if times_ms[0] < _CLEARLY_FASTER * times_ms[1] else opened
    log.info("Back end: onnxruntime, %s, because %s", opened.precision, reason)
    return opened


def _open_tensorrt(bundle: Bundle, precision: PrecisionChoice, slots: int, state: Path) -> Backend:
    engines = Engines(bundle, state)
    tried = [engines.obtain(each) for each in PRECISIONS if precision in ("auto", each)]
    refusals = [
        f"the {each.precision} engine was refused: {each.refusal}" for each in tried if each.refusal
    ]
    best = fastest(tried)
    if best is None:
        raise TensorRtError(", and ".join(refusals) + "; try edge-compile, or another --backend")
    for refusal in refusals:
        log.warning("%s", refusal)
    log.info(
        "Back end: TensorRT %s on %s, %s, because %s (%.2f ms a step)",
        engines.tensorrt_version,
        engines.gpu.name,
        best.precision,
        "it is the fastest that passed" if precision == "auto" else "it was asked for and passed",
        best.step_ms,
    )
    return engines.open(best, slots)
