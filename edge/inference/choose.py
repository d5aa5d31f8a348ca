"""Pick a back end and a precision for a bundle."""

from pathlib import Path

from edge.inference.backend import Backend
from edge.inference.bundle import Bundle
from edge.inference.onnx_backend import OnnxBackend


def open_backend(
    bundle: Bundle,
    *,
    backend: str = "auto",
    precision: str = "auto",
    slots: int = 1,
    state_dir: Path | None = None,
) -> Backend:
    return OnnxBackend(bundle.read("fp32.onnx"), "fp32", slots)
