"""The fixed-array networks: branches of trunk, Bi-GRUs and dense layers, and their losses.

Targets are (batch, frames, tracks, 3): activity, azimuth and elevation in radians.
"""

import math
from abc import abstractmethod
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

from edge.inference.manifest import ModelDescription
from train.models.network import Network
from train.models.recipe import Recipe
from train.models.trunks import CrnnTrunk, VggTrunk

_SHARPNESS = 8


class Branch(nn.Module):
    def __init__(self, recipe: Recipe, description: ModelDescription, outputs: int) -> None:
        super().__init__()
        _, planes, _, bands = description.step_shape
        self.trunk = (VggTrunk if recipe.trunk == "vgg" else CrnnTrunk)(recipe, planes, bands)
        width, self.gru = self.trunk.outputs, None
        if recipe.gru_layers:
            self.gru = nn.GRU(
                width, recipe.gru_units, recipe.gru_layers, batch_first=True, bidirectional=True
            )
            width = 2 * recipe.gru_units
        layers: list[nn.Module] = [nn.Dropout(recipe.dropout)]
        if recipe.dense_units:
            layers += [nn.Linear(width, recipe.dense_units), nn.ReLU()]
        self.head = nn.Sequential(*layers, nn.Linear(recipe.dense_units or width, outputs))

    def forward(self, features: Tensor) -> Tensor:
        if self.training:
            features = features.contiguous(memory_format=torch.channels_last)  # Faster.
        steps = self.trunk(features)
        return self.head(self.gru(steps)[0] if self.gru else steps)


def unit_vectors(azimuth: Tensor, elevation: Tensor) -> Tensor:
    level = elevation.cos()
    return torch.stack([level * azimuth.cos(), level * azimuth.sin(), elevation.sin()], -1)


class FixedArrayNetwork(Network):
    """Each of `branches` is trained in a stage of its own, in order."""

    def __init__(self, recipe: Recipe, description: ModelDescription, **outputs: int) -> None:
        super().__init__()
        self.recipe = recipe
        self.branches = nn.ModuleDict(
            {stage: Branch(recipe, description, count) for stage, count in outputs.items()}
        )

    def initial_state(self, batch: int = 1) -> Tensor:
        """A window has no memory. One value is handed through, so that back ends have one form."""
        return next(self.parameters()).new_zeros(batch, 1)

    def scores(self, features: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        output = torch.cat([branch(features) for branch in self.branches.values()], -1)
        activity, vectors = self.decode(output)
        return torch.cat([activity, activity * vectors], -1), -state

    def loss(self, stage: str, output: Tensor, targets: Tensor) -> Tensor:
        output = output.float().repeat_interleave(self.recipe.frames_per_output, dim=1)
        return self.frame_loss(stage, output, targets[:, : output.shape[1]])

    @abstractmethod
    def decode(self, output: Tensor) -> tuple[Tensor, Tensor]:
        """All branches' output to (..., tracks, 1) activities and (..., tracks, 3) directions."""

    @abstractmethod
    def frame_loss(self, stage: str, output: Tensor, targets: Tensor) -> Tensor: ...

    def angle_loss(self, output: Tensor, targets: Tensor) -> Tensor:
        """The mean error of azimuth plus that of elevation, where the reference is active."""
        azimuth, elevation = output.chunk(2, dim=-1)
        active, turn = targets[..., 0], azimuth - targets[..., 1]
        if self.recipe.wrap:
            turn = (turn + math.pi) % math.tau - math.pi
        errors = torch.stack([turn, elevation - targets[..., 2]])
        errors = errors.square() if self.recipe.squared_error else errors.abs()
        return (errors * active).sum() / active.sum().clamp(min=1)


class ClassWise(FixedArrayNetwork):
    """An activity and a direction for each class: TDCAM, the two-stage network and SELDnet."""

    def __init__(self, recipe: Recipe, description: ModelDescription) -> None:
        count = len(description.classes)
        if recipe.two_stages:
            super().__init__(recipe, description, events=count, directions=2 * count)
        else:
            super().__init__(recipe, description, joint=3 * count)
        self._start_classes_alike(count)

    @torch.no_grad()
    def _start_classes_alike(self, count: int) -> None:
        """Every class begins as rare, and with the same reading of direction.

        Each then teaches the layers below the same thing, which they learn far sooner.
        """
        heads: list[Any] = [branch.head[-1] for branch in self.branches.values()]  # type: ignore
        heads[0].bias[:count] = -math.log(max(count, 2))
        for values in (heads[-1].weight, heads[-1].bias):
            for angle in values[-2 * count :].chunk(2):
                angle[1:] = angle[0]

    def decode(self, output: Tensor) -> tuple[Tensor, Tensor]:
        logits, azimuth, elevation = output.chunk(3, dim=-1)
        return logits.sigmoid()[..., None], unit_vectors(azimuth, elevation)

    def frame_loss(self, stage: str, output: Tensor, targets: Tensor) -> Tensor:
        if stage == "directions":
            return self.angle_loss(output, targets)
        count, gamma = targets.shape[2], self.recipe.gamma
        events = binary_cross_entropy_with_logits(output[..., :count], targets[..., 0])
        if stage == "events":
            return events
        return gamma * self.angle_loss(output[..., count:], targets) + (1 - gamma) * events


class Locator(FixedArrayNetwork):
    """One direction a frame, as two angles or as one of `cells`: SSL-RC and its baselines."""

    cells: Tensor
    bearings: Tensor
    heights: Tensor

    def __init__(self, recipe: Recipe, description: ModelDescription) -> None:
        super().__init__(recipe, description, directions=len(recipe.cells) or 2)
        angles = torch.tensor(recipe.cells, dtype=torch.float32).reshape(-1, 2).deg2rad()
        self.register_buffer("cells", unit_vectors(*angles.T), persistent=False)
        bearings = unit_vectors(angles[:, 0], 0 * angles[:, 1])[:, :2]
        self.register_buffer("bearings", bearings.contiguous(), persistent=False)
        self.register_buffer("heights", angles[:, 1:].contiguous(), persistent=False)

    def decode(self, output: Tensor) -> tuple[Tensor, Tensor]:
        if self.recipe.cells:
            # Sharpened rather than the arg max, which would jump between precisions at a near tie.
            weights = (_SHARPNESS * output).softmax(-1)
            # Averaged apart, or azimuths that cancel would leave only the height.
            bearing, height = (weights @ self.bearings), (weights @ self.heights)
            length = bearing.square().sum(-1, keepdim=True).sqrt()
            vectors = torch.cat([bearing * height.cos(), length * height.sin()], -1)[..., None, :]
        else:
            vectors = unit_vectors(*output.chunk(2, dim=-1))
        return torch.ones_like(vectors[..., :1]), vectors

    def frame_loss(self, stage: str, output: Tensor, targets: Tensor) -> Tensor:
        if not self.recipe.cells:
            return self.angle_loss(output, targets)
        active, azimuth, elevation = targets[:, :, 0].unbind(-1)
        told = self.recipe.head != "elevation", self.recipe.head != "azimuth"
        cells = (unit_vectors(azimuth * told[0], elevation * told[1]) @ self.cells.T).argmax(-1)
        losses = cross_entropy(output.transpose(1, 2), cells, reduction="none")
        return (losses * active).sum() / active.sum().clamp(min=1)
