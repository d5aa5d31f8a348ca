"""Open a run or a bundle behind the device's back-end interface."""

from pathlib import Path

import numpy as np
import torch

from edge.inference.backend import Backend
from edge.inference.bundle import load_bundle
from edge.inference.choose import open_backend
from edge.inference.manifest import ModelDescription
from edge.localize.tracker import MOST_SOURCES
from firmware_config.errors import EdgeError
from firmware_config.settings import PrecisionChoice
from train.models import Network
from train.run import is_run, load_run

_GPU_BATCH_FRAMES = 6144  # 32 of TDCAM's windows. On a CPU, one already fills the cache.


class TorchBackend(Backend):
    """Unlike a graph, it takes input of any length."""

    name, precision = "torch", "fp32"

    def __init__(self, network: Network, device: str = "cpu") -> None:
        self._network, self._device = network.eval().to(device), device
        self.batch_frames = 1 if device == "cpu" else _GPU_BATCH_FRAMES
        self._states: dict[int, torch.Tensor] = {}

    @torch.inference_mode()
    def infer(self, features: np.ndarray, slot: int = 0) -> np.ndarray:
        state = self._states[slot] if slot in self._states else self._network.initial_state()
        inputs = torch.from_numpy(features).to(self._device)
        scores, self._states[slot] = self._network.scores(inputs, state)
        return scores.cpu().numpy()

    def reset(self, slot: int = 0) -> None:
        self._states.pop(slot, None)

    def close(self) -> None:
        self._states.clear()


def open_model(folder: Path, precision: PrecisionChoice) -> tuple[ModelDescription, Backend]:
    if not is_run(folder):
        bundle = load_bundle(folder)
        return bundle.manifest, open_backend(bundle, precision=precision, slots=MOST_SOURCES)
    if precision not in ("auto", "fp32"):
        raise EdgeError(f"{folder}: is a run, which has no {precision}; use edge-export first")
    run = load_run(folder)
    on_gpu = run.description.bound and torch.cuda.is_available()
    return run.description, TorchBackend(run.network, "cuda" if on_gpu else "cpu")
