"""Muon (Jordan and others, 2024): momentum whose singular values are evened out.

torch's own takes no convolutions, and works in bfloat16 even where that is only emulated.
"""

from collections.abc import Callable
from typing import Any

import torch

from train.hardware import has_fast_bfloat16

_MOMENTUM = 0.95
_NEWTON_SCHULZ, _ROUNDS = (3.4445, -4.775, 2.0315), 5
_ADAM_RMS = 0.2  # Steps are scaled to AdamW's size, so that one learning rate serves both.
_LEAST_SIDE = 32  # The first and the last layer are narrower, and do better with AdamW.


class Muon(torch.optim.AdamW):
    """Large matrices take Muon's step and the rest AdamW's. The saved state is AdamW's."""

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        loss = closure() if closure else None
        for group in self.param_groups:
            for weight in group["params"]:
                if weight.dim() > 1 and min(len(weight), weight[0].numel()) >= _LEAST_SIDE:
                    self._step_matrix(weight, group["lr"], group["weight_decay"])
        super().step()
        return loss

    @torch.no_grad()
    def _step_matrix(self, weight: torch.Tensor, rate: float, decay: float) -> None:
        gradient, weight.grad = weight.grad, None  # So that AdamW passes it by.
        if gradient is None:
            return
        state = self.state[weight]
        state.setdefault("step", torch.zeros(()))
        momentum = state.setdefault("exp_avg", torch.zeros_like(weight))
        momentum.lerp_(gradient, 1 - _MOMENTUM)
        direction = _orthogonal(gradient.lerp(momentum, _MOMENTUM).flatten(1))
        size = _ADAM_RMS * max(direction.shape) ** 0.5
        weight.mul_(1 - rate * decay).sub_(direction.reshape(weight.shape) * (rate * size))


def _orthogonal(matrix: torch.Tensor) -> torch.Tensor:
    if len(matrix) > matrix.shape[1]:
        return _orthogonal(matrix.T).T
    linear, cubic, quintic = _NEWTON_SCHULZ
    matrix = matrix / (matrix.norm() + 1e-12)
    if has_fast_bfloat16(matrix.device.type):
        matrix = matrix.bfloat16()
    for _ in range(_ROUNDS):
        gram = matrix @ matrix.T
        polynomial = torch.addmm(gram, gram, gram, beta=cubic, alpha=quintic)
        matrix = torch.addmm(matrix, polynomial, matrix, beta=linear)
    return matrix.float()
