"""The papers' convolutional layers: (batch, channels, frames, bands) to (batch, n, steps)."""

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

    def forward(self, maps: Tensor) -> Tensor:
        counts, layout = list(maps.shape[2:]), torch.channels_last
        # With sums, and weights laid out as the maps are, training copies far less.
        sums = maps.sum(3, keepdim=True), maps.sum(2, keepdim=True).transpose(2, 3)
        means = torch.cat([sums[0] / counts[1], sums[1] / counts[0]], 2)
        frames, bands = self.shared(means).split(counts, 2)
        for weights in (self.by_frame(frames), self.by_band(bands.transpose(2, 3))):
            maps = maps * weights.sigmoid().contiguous(memory_format=layout)
        return maps


class VggTrunk(nn.Module):
    """Cao's four blocks of two convolutions. With attention, each block is a DCAM."""

    def __init__(self, recipe: Recipe, channels: int, bands: int) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        for width in (recipe.width << doublings for doublings in range(4)):
            layers += [*convolution(channels, width), *convolution(width, width)]
            layers += [CoordinateAttention(width)] if recipe.attention else []
            layers.append(nn.AvgPool2d(2))
            channels = width
        self.layers, self.outputs = nn.Sequential(*layers), channels

    def forward(self, features: Tensor) -> Tensor:
        return self.layers(features).mean(3)


class Residual(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        narrow = channels // 2
        self.layers = nn.Sequential(
            *convolution(channels, narrow, 1),
            *convolution(narrow, narrow),
            *convolution(narrow, channels, 1)[:-1],
        )

    def forward(self, maps: Tensor) -> Tensor:
        return (maps + self.layers(maps)).relu()


class EfficientChannelAttention(nn.Module):
    """Weighs each channel from its own mean and those of its neighbours."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        kernel = int((math.log2(channels) + 1) / 2) | 1
        self.mix = nn.Conv1d(1, 1, kernel, padding=kernel // 2, bias=False)

    def forward(self, maps: Tensor) -> Tensor:
        weights = self.mix(maps.mean((2, 3))[:, None]).sigmoid()
        return maps * weights[:, 0, :, None, None]


class CrnnTrunk(nn.Module):
    """SELDnet's and SSL-RC's. It pools over frequency alone, so every frame has an output."""

    def __init__(self, recipe: Recipe, channels: int, bands: int) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        pools = _MEL_POOLS if bands <= _MOST_MEL_BANDS else _BIN_POOLS
        for pool in pools[: recipe.convolutions]:
            layers += convolution(channels, recipe.width)
            layers += [nn.MaxPool2d((1, pool)), nn.Dropout(recipe.dropout)]
            channels, bands = recipe.width, bands // pool
        layers += [Residual(channels) for _ in range(recipe.residual_blocks)]
        layers += [EfficientChannelAttention(channels)] if recipe.attention else []
        self.layers, self.outputs = nn.Sequential(*layers), channels * bands

    def forward(self, features: Tensor) -> Tensor:
        return self.layers(features).transpose(2, 3).flatten(1, 2)
