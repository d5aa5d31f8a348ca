"""The any-array model: it names one source from log-mel, a step at a time."""

from collections.abc import Sequence
from math import prod

import torch
from torch import Tensor, nn

from edge.inference.manifest import ModelDescription
from train.models.network import Network

_KERNEL = 3
_STRIDES = ((1, 2), (2, 2), (2, 2), (2, 1))  # (frames, bands); eight frames become one step.


class CausalConvolution(nn.Module):
    """A convolution that is padded in time with its own past input, never with the future."""

    def __init__(self, inputs: int, outputs: int, stride: tuple[int, int], bands: int) -> None:
        super().__init__()
        self.past_shape = (inputs, _KERNEL - stride[0], bands)
        self.layers = nn.Sequential(
            nn.Conv2d(inputs, outputs, _KERNEL, stride, padding=(0, 1), bias=False),
            nn.BatchNorm2d(outputs),
            nn.ReLU(inplace=True),
        )

    def forward(self, planes: Tensor, past: Tensor) -> tuple[Tensor, Tensor]:
        padded = torch.cat([past.reshape(-1, *self.past_shape), planes], dim=2)
        if self.training:
            padded = padded.contiguous(memory_format=torch.channels_last)  # Faster.
        return self.layers(padded), planes[:, :, -self.past_shape[1] :].flatten(1)


class Causal(Network):
    """Four causal convolutions and a GRU. All state travels in one flat vector."""

    def __init__(
        self,
        description: ModelDescription,
        widths: Sequence[int] = (24, 48, 64, 96),
        hidden: int = 192,
        dropout: float = 0.2,
    ) -> None:
        super().__init__()
        _, planes, _, bands = description.step_shape
        convolutions = []
        for width, stride in zip(widths, _STRIDES, strict=True):
            convolutions.append(CausalConvolution(planes, width, stride, bands))
            planes, bands = width, (bands - 1) // stride[1] + 1
        self.convolutions = nn.ModuleList(convolutions)
        self.embed = nn.Sequential(
            nn.Dropout(dropout), nn.Linear(planes * bands, hidden), nn.ReLU()
        )
        self.gru = nn.GRU(hidden, hidden, batch_first=True)
        self.head = nn.Sequential(
            nn.Dropout(dropout), nn.Linear(hidden, len(description.classes) + 1)
        )
        self._state_sizes = [prod(each.past_shape) for each in convolutions] + [hidden]

    def initial_state(self, batch: int = 1) -> Tensor:
        return next(self.parameters()).new_zeros(batch, sum(self._state_sizes))

    def forward(self, features: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """(batch, 2, frames, bands) to logits (batch, steps, classes + 1) and the next state."""
        *pasts, memory = state.split(self._state_sizes, dim=1)
        steps, pasts = self._encode(features, pasts)
        steps, memory = self.gru(steps, memory.unsqueeze(0).contiguous())
        return self.head(steps), torch.cat([*pasts, memory.squeeze(0)], dim=1)

    def scores(self, features: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        logits, next_state = self(features, state)
        return logits.softmax(-1), next_state

    def forward_packed(self, features: Tensor, places: Tensor) -> Tensor:
        """For training: examples laid end to end, (2, frames, bands), so that none is padded.

        `places`, (examples, steps), says where each example's steps lie. Returns their logits.
        """
        *pasts, _ = self.initial_state().split(self._state_sizes, dim=1)
        steps, _ = self._encode(features[None], pasts)
        return self.head(self.gru(steps[0, places])[0])

    def _encode(self, features: Tensor, pasts: list[Tensor]) -> tuple[Tensor, list[Tensor]]:
        next_pasts = []
        for convolution, past in zip(self.convolutions, pasts, strict=True):
            features, past = convolution(features, past)
            next_pasts.append(past)
        return self.embed(features.transpose(1, 2).flatten(2)), next_pasts
