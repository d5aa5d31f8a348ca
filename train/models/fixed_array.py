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
from train.models import pair
from train.models.directions import at_unit_length, distances, unit_vectors
from train.models.network import Network
from train.models.recipe import Recipe
from train.models.trunks import CrnnTrunk, VggTrunk

_SHARPNESS = 8


class Branch(nn.Module):
    def __init__(self, recipe: Recipe, description: ModelDescription, outputs: int) -> None:
        super().__init__()
        _, channels, _, bands = description.step_shape
        self.trunk = (VggTrunk if recipe.trunk == "vgg" else CrnnTrunk)(recipe, channels, bands)
        width, self.gru = self.trunk.outputs, None
        self.norm = nn.BatchNorm1d(width) if recipe.batch_norm else nn.Identity()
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
        steps = self.norm(self.trunk(features)).transpose(1, 2)
        with torch.autocast("cpu", enabled=False):  # Its small products are slower in bfloat16.
            steps = steps.float()
            return self.head(self.gru(steps)[0] if self.gru else steps)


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
        activity, vectors = self.decode([branch(features) for branch in self.branches.values()])
        return torch.cat([activity, activity * vectors], -1), -state

    def loss(self, stage: str, output: Tensor, targets: Tensor) -> Tensor:
        output = output.float().repeat_interleave(self.recipe.frames_per_output, dim=1)
        return self.frame_loss(stage, output, targets[:, : output.shape[1]])

    @abstractmethod
    def decode(self, outputs: list[Tensor]) -> tuple[Tensor, Tensor]:
        """The branches' outputs to (..., tracks, 1) activities and (..., tracks, 3) directions."""

    @abstractmethod
    def frame_loss(self, stage: str, output: Tensor, targets: Tensor) -> Tensor: ...

    def directions(self, output: Tensor) -> Tensor:
        """From all tracks' x, y and z, or their azimuths and elevations, to (..., tracks, 3)."""
        if not self.recipe.cartesian:
            return unit_vectors(*output.chunk(2, dim=-1))
        return at_unit_length(torch.stack(output.chunk(3, dim=-1), -1))

    def direction_loss(self, output: Tensor, targets: Tensor) -> Tensor:
        """Where the reference is active: the distance, or the two angles' errors added."""
        active = targets[..., 0]
        if self.recipe.cartesian:
            errors = distances(torch.stack(output.chunk(3, dim=-1), -1), targets)
        else:
            errors = self._angle_errors(output, targets)
        return (errors * active).sum() / active.sum().clamp(min=1)

    def _angle_errors(self, output: Tensor, targets: Tensor) -> Tensor:
        azimuth, elevation = output.chunk(2, dim=-1)
        turn = azimuth - targets[..., 1]
        if self.recipe.wrap:
            turn = (turn + math.pi) % math.tau - math.pi
        errors = torch.stack([turn, elevation - targets[..., 2]])
        return errors.square() if self.recipe.squared_error else errors.abs()


class ClassWise(FixedArrayNetwork):
    """An activity and a direction for each class: TDCAM, the two-stage network and SELDnet."""

    def __init__(self, recipe: Recipe, description: ModelDescription) -> None:
        events = len(description.classes)
        directions = pair.outputs(events) if recipe.pair else (2 + recipe.cartesian) * events
        if not recipe.two_stages:
            outputs = {"joint": events + directions}
        elif recipe.both_losses:
            outputs = dict.fromkeys(("events", "directions"), events + directions)
        else:
            outputs = {"events": events, "directions": directions}
        super().__init__(recipe, description, **outputs)
        self._events, self._directions = slice(events), slice(-directions, None)
        self._start_classes_alike(events)

    @torch.no_grad()
    def _start_classes_alike(self, count: int) -> None:
        """Every class begins as rare, and with the same reading of direction.

        Each then teaches the layers below the same thing, which they learn far sooner.
        """
        heads: list[Any] = [branch.head[-1] for branch in self.branches.values()]  # type: ignore
        heads[0].bias[self._events] = -math.log(max(count, 2))
        if self.recipe.pair:
            return
        head = heads[0 if self.recipe.both_losses else -1]
        for values in (head.weight, head.bias):
            for axis in values[self._directions].split(count):
                axis[1:] = axis[0]

    def decode(self, outputs: list[Tensor]) -> tuple[Tensor, Tensor]:
        logits, directions = outputs[0][..., self._events], outputs[-1][..., self._directions]
        activity = logits.sigmoid()
        vectors = (
            pair.decode(directions, activity) if self.recipe.pair else self.directions(directions)
        )
        return activity[..., None], vectors

    def frame_loss(self, stage: str, output: Tensor, targets: Tensor) -> Tensor:
        share = getattr(self.recipe, "gamma" if stage == "joint" else f"{stage}_gamma")
        loss = output.new_zeros(())
        if share > 0:
            direction_loss = pair.loss if self.recipe.pair else self.direction_loss
            loss = share * direction_loss(output[..., self._directions], targets)
        if share < 1:
            logits = output[..., self._events]
            loss = loss + (1 - share) * binary_cross_entropy_with_logits(logits, targets[..., 0])
        return loss


class Locator(FixedArrayNetwork):
    """One direction a frame, as two angles or as one of `cells`: SSL-RC and its baselines."""

    cells: Tensor
    bearings: Tensor
    heights: Tensor

    def __init__(self, recipe: Recipe, description: ModelDescription) -> None:
        super().__init__(recipe, description, directions=len(recipe.cells) or 2 + recipe.cartesian)
        angles = torch.tensor(recipe.cells, dtype=torch.float32).reshape(-1, 2).deg2rad()
        self.register_buffer("cells", unit_vectors(*angles.T), persistent=False)
        bearings = unit_vectors(angles[:, 0], 0 * angles[:, 1])[:, :2]
        self.register_buffer("bearings", bearings.contiguous(), persistent=False)
        self.register_buffer("heights", angles[:, 1:].contiguous(), persistent=False)

    def decode(self, outputs: list[Tensor]) -> tuple[Tensor, Tensor]:
        [output] = outputs
        if self.recipe.cells:
            # Sharpened rather than the arg max, which would jump between precisions at a near tie.
            weights = (_SHARPNESS * output).softmax(-1)
            # Averaged apart, or azimuths that cancel would leave only the height.
            bearing, height = (weights @ self.bearings), (weights @ self.heights)
            length = bearing.square().sum(-1, keepdim=True).sqrt()
            vectors = torch.cat([bearing * height.cos(), length * height.sin()], -1)[..., None, :]
        else:
            vectors = self.directions(output)
        return torch.ones_like(vectors[..., :1]), vectors

    def frame_loss(self, stage: str, output: Tensor, targets: Tensor) -> Tensor:
        if not self.recipe.cells:
            return self.direction_loss(output, targets)
        active, azimuth, elevation = targets[:, :, 0].unbind(-1)
        told = self.recipe.head != "elevation", self.recipe.head != "azimuth"
        cells = (unit_vectors(azimuth * told[0], elevation * told[1]) @ self.cells.T).argmax(-1)
        losses = cross_entropy(output.transpose(1, 2), cells, reduction="none")
        return (losses * active).sum() / active.sum().clamp(min=1)
