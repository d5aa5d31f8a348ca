"""Directions as tensors of x, y and z."""

import torch
from torch import Tensor

_AXIS_WEIGHTS = (1, 1, 1.5)  # Elevations span less than azimuths, which would crowd them out.


def unit_vectors(azimuth: Tensor, elevation: Tensor) -> Tensor:
    level = elevation.cos()
    return torch.stack([level * azimuth.cos(), level * azimuth.sin(), elevation.sin()], -1)


def at_unit_length(vectors: Tensor) -> Tensor:
    return vectors / (vectors.square().sum(-1, keepdim=True) + 1e-4).sqrt()


def distances(vectors: Tensor, targets: Tensor) -> Tensor:
    """From (..., 3) vectors to the directions of (..., 3) activity, azimuth and elevation."""
    misses = vectors - unit_vectors(targets[..., 1], targets[..., 2])
    return (misses * misses.new_tensor(_AXIS_WEIGHTS)).norm(dim=-1)
