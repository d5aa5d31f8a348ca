"""The papers' convolutional feature layers: (batch, planes, frames, bands) to (batch, steps, n)."""

import math

import torch
from torch import Tensor, nn

from train.models.recipe import Recipe

_MEL_POOLS, _BIN_POOLS = (4, 2, 2), (8, 8, 4)
_MOST_MEL_BANDS = 256


def convolution(inputs: int, outputs: int, kernel: int = 3) -> list[nn.Module]:
    return [
        nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
    ]


class CoordinateAttention(nn.Module):
    """Weighs each channel by frame and by band, from its means along the other axis."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        hidden = max(8, channels // 32)
        self.shared = nn.Sequential(*convolution(channels, hidden, 1))
        self.by_frame = nn.Conv2d(hidden, channels, 1)
        self.by_band = nn.Conv2d(hidden, channels, 1)

    def forward(self, planes: Tensor) -> Tensor:
        means = [planes.mean(3, keepdim=True), planes.mean(2, keepdim=True).transpose(2, 3)]
        frames, bands = self.shared(torch.cat(means, 2)).split(list(planes.shape[2:]), 2)
        frame_weights = self.by_frame(frames).sigmoid()
        return planes * frame_weights * self.by_band(bands.transpose(2, 3)).sigmoid()


class VggTrunk(nn.Module):
    """Cao's four blocks of two convolutions. With attention, each block is a DCAM."""

    def __init__(self, recipe: Recipe, planes: int, bands: int) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        for width in (recipe.width << doublings for doublings in range(4)):
            layers += [*convolution(planes, width), *convolution(width, width)]
            layers += [CoordinateAttention(width)] if recipe.attention else []
            layers.append(nn.AvgPool2d(2))
            planes = width
        self.layers, self.outputs = nn.Sequential(*layers), planes

    def forward(self, features: Tensor) -> Tensor:
        return self.layers(features).mean(3).transpose(1, 2)


class Residual(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        narrow = channels // 2
        self.layers = nn.Sequential(
            *convolution(channels, narrow, 1),
            *convolution(narrow, narrow),
            *convolution(narrow, channels, 1)[:-1],
        )

    def forward(self, planes: Tensor) -> Tensor:
        return (planes + self.layers(planes)).relu()


class EfficientChannelAttention(nn.Module):
    """Weighs each channel from its own mean and those of its neighbours."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        kernel = int((math.log2(channels) + 1) / 2) | 1
        self.mix = nn.Conv1d(1, 1, kernel, padding=kernel // 2, bias=False)

    def forward(self, planes: Tensor) -> Tensor:
        weights = self.mix(planes.mean((2, 3))[:, None]).sigmoid()
        return planes * weights[:, 0, :, None, None]


class CrnnTrunk(nn.Module):
    """SELDnet's and SSL-RC's. It pools over frequency alone, so every frame has an output."""

    def __init__(self, recipe: Recipe, planes: int, bands: int) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        pools = _MEL_POOLS if bands <= _MOST_MEL_BANDS else _BIN_POOLS
        for pool in pools[: recipe.convolutions]:
            layers += convolution(planes, recipe.width)
            layers += [nn.MaxPool2d((1, pool)), nn.Dropout(recipe.dropout)]
            planes, bands = recipe.width, bands // pool
        layers += [Residual(planes) for _ in range(recipe.residual_blocks)]
        layers += [EfficientChannelAttention(planes)] if recipe.attention else []
        self.layers, self.outputs = nn.Sequential(*layers), planes * bands

    def forward(self, features: Tensor) -> Tensor:
        return self.layers(features).transpose(1, 2).flatten(2)
