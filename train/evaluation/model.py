"""A run's network behind the device's back-end interface."""

import numpy as np
import torch

from edge.inference.backend import Backend
from train.models import Network


class TorchBackend(Backend):
    """Unlike a graph, it takes input of any length."""

    name, precision = "torch", "fp32"

    def __init__(self, network: Network, device: str = "cpu") -> None:
        self._network, self._device = network.eval().to(device), device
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
