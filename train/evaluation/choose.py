"""Open a run or a bundle behind the device's back-end interface."""

from pathlib import Path
from typing import NamedTuple

from edge.inference.backend import Backend
from edge.inference.bundle import MANIFEST_NAME, load_bundle
from edge.inference.choose import open_backend
from edge.inference.manifest import ModelDescription
from edge.localize.tracker import MOST_SOURCES
from firmware_config.errors import EdgeError, needs_extra
from firmware_config.settings import PrecisionChoice


class Model(NamedTuple):
    description: ModelDescription
    backend: Backend
    on_gpu: bool = False


def open_model(folder: Path, precision: PrecisionChoice) -> Model:
    if not (folder / MANIFEST_NAME).exists() and (run := _open_run(folder, precision)):
        return run
    bundle = load_bundle(folder)
    backend = open_backend(bundle, precision=precision, slots=MOST_SOURCES)
    return Model(bundle.manifest, backend, on_gpu=backend.name == "tensorrt")


def _open_run(folder: Path, precision: PrecisionChoice) -> Model | None:
    with needs_extra("train"):  # Slow to import, and a bundle needs none of it.
        import torch

        from train.evaluation.model import TorchBackend
        from train.run import is_run, load_run

    if not is_run(folder):
        return None
    if precision not in ("auto", "fp32"):
        raise EdgeError(f"{folder}: is a run, which has no {precision}; use edge-export first")
    run = load_run(folder)
    if run.description.fixed_array and torch.cuda.is_available():
        return Model(run.description, TorchBackend(run.network, "cuda"), on_gpu=True)
    return Model(run.description, TorchBackend(run.network))
