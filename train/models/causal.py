"""The any-array model: one track's class activity from its log-mel, a step at a time."""

from collections.abc import Callable
from itertools import count
from math import prod
from typing import Annotated, cast

import torch
from pydantic import BaseModel, ConfigDict, Field
from torch import Tensor, nn

from edge.inference.manifest import ModelDescription
from train.models.network import Network

_KERNEL = 3
_FOUR = Field(min_length=4, max_length=4)
_Strides = Annotated[tuple[Annotated[int, Field(ge=1, le=2)], ...], _FOUR]


class Size(BaseModel):
    """A stored model lists only what differs from these, so they must never change."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    widths: Annotated[tuple[Annotated[int, Field(ge=1, le=512)], ...], _FOUR] = (24, 48, 64, 96)
    frame_strides: _Strides = (1, 2, 2, 2)  # Eight frames become one step.
    band_strides: _Strides = (2, 2, 2, 1)
    residual: Annotated[tuple[bool, ...], _FOUR] = (False,) * 4
    hidden: int = Field(192, ge=1, le=2048)
    dropout: float = Field(0.2, ge=0, lt=1)
    head_units: int = Field(0, ge=0, le=1 << 16)  # With 0 the head is a single layer.
    replay_rows: int = Field(0, ge=0, le=1 << 20)


USUAL_SIZE = Size(
    widths=(32, 64, 96, 128),
    frame_strides=(2, 2, 2, 1),
    band_strides=(2, 2, 2, 2),
    residual=(False, False, True, False),
    hidden=160,
    dropout=0.1,
    head_units=128,
    replay_rows=7000,
)


class CausalConvolution(nn.Module):
    """A convolution that is padded in time with its own past input, never with the future."""

    def __init__(
        self, inputs: int, outputs: int, bands: int, frames: int, stride: tuple[int, int] = (1, 1)
    ) -> None:
        """`frames` are those of one step, and it looks no further back than that."""
        super().__init__()
        past = min(_KERNEL - stride[0], frames)
        self.past_shape = (inputs, past, bands)
        kernel = (past + stride[0], _KERNEL)
        self.layers = nn.Sequential(
            nn.Conv2d(inputs, outputs, kernel, stride, padding=(0, 1), bias=False),
            nn.BatchNorm2d(outputs),
        )

    def forward(self, maps: Tensor, past: Tensor) -> tuple[Tensor, Tensor]:
        past, last = past.reshape(-1, *self.past_shape), maps[:, :, -self.past_shape[1] :]
        return self.layers(torch.cat([past, maps], dim=2)), last.flatten(1)

    def from_rest(self, maps: Tensor) -> Tensor:
        """With a past of zeros. Unlike `cat`, `pad` keeps the faster channels-last layout."""
        return self.layers(nn.functional.pad(maps, (0, 0, self.past_shape[1], 0)))


class Causal(Network):
    """Four stages of causal convolutions, and a GRU. All state travels in one flat vector."""

    replay: Tensor

    def __init__(self, description: ModelDescription) -> None:
        super().__init__()
        size = Size(**description.model_settings)
        _, channels, frames, bands = description.step_shape
        convolutions, self._residual = [], size.residual
        strides = zip(size.frame_strides, size.band_strides, strict=True)
        for width, stride, residual in zip(size.widths, strides, size.residual, strict=True):
            convolutions.append(CausalConvolution(channels, width, bands, frames, stride))
            channels, frames, bands = width, frames // stride[0], (bands - 1) // stride[1] + 1
            if residual:
                convolutions += [CausalConvolution(width, width, bands, frames) for _ in range(2)]
                nn.init.constant_(convolutions[-1].get_parameter("layers.1.weight"), 0.2)
        self.convolutions = nn.ModuleList(convolutions)
        self.embed = nn.Sequential(
            nn.Dropout(size.dropout), nn.Linear(channels * bands, size.hidden), nn.ReLU()
        )
        self.gru = nn.GRU(size.hidden, size.hidden, batch_first=True)
        units, outputs = size.head_units, len(description.classes) + 1
        first = nn.Sequential(nn.Linear(size.hidden, units), nn.ReLU()) if units else nn.Identity()
        self.head = nn.Sequential(first, nn.Linear(units or size.hidden, outputs))
        self.multi_label = description.multi_label
        # GRU outputs from the end of training, in 127ths. With them the head can learn more later,
        # and keep what it knew, without the first clips.
        replay = torch.zeros(size.replay_rows, size.hidden, dtype=torch.int8)
        self.register_buffer("replay", replay, persistent=size.replay_rows > 0)
        self._state_sizes = [prod(each.past_shape) for each in convolutions] + [size.hidden]

    def initial_state(self, batch: int = 1) -> Tensor:
        return next(self.parameters()).new_zeros(batch, sum(self._state_sizes))

    def forward(self, features: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """(batch, 2, frames, bands) to logits (batch, steps, classes + 1) and the next state."""
        *pasts, memory = state.split(self._state_sizes, dim=1)

        def convolve(index: int, maps: Tensor) -> Tensor:
            maps, pasts[index] = self.convolutions[index](maps, pasts[index])
            return maps

        steps = self._encode(features, convolve, torch.relu)
        steps, memory = self.gru(steps, memory.unsqueeze(0).contiguous())
        return self.head(steps), torch.cat([*pasts, memory.squeeze(0)], dim=1)

    def scores(self, features: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        logits, next_state = self(features, state)
        return logits.sigmoid() if self.multi_label else logits.softmax(-1), next_state

    def keep_for_replay(self, outputs: Tensor, rows: Tensor) -> None:
        """Put random ones of the GRU's (steps, units) `outputs` in these replay rows."""
        chosen = outputs.detach()[torch.randint(len(outputs), rows.shape)]
        self.replay[rows] = (chosen.float() * 127).round().to(torch.int8)

    def embed_packed(
        self, features: Tensor, heard: Tensor, places: Tensor, memory: Tensor | None = None
    ) -> Tensor:
        """For training: examples laid end to end, (2, frames, bands), so that none is padded.

        Between two lies a step of zeros that is not `heard`, which stands for the initial state.
        `places`, (examples, steps), says where each example's steps lie. Returns the GRU's output,
        which starts from `memory`, (examples, units).
        """

        def activate(maps: Tensor) -> Tensor:
            return maps.relu() * heard.repeat_interleave(maps.shape[2] // len(heard))[:, None]

        def convolve(index: int, maps: Tensor) -> Tensor:
            return cast(CausalConvolution, self.convolutions[index]).from_rest(maps)

        maps = features[None].contiguous(memory_format=torch.channels_last)
        steps = self._encode(maps, convolve, activate)[0, places]
        return self.gru(steps, None if memory is None else memory[None].to(steps.dtype))[0]

    def _encode(
        self,
        maps: Tensor,
        convolve: Callable[[int, Tensor], Tensor],
        activate: Callable[[Tensor], Tensor],
    ) -> Tensor:
        indices = count()
        for residual in self._residual:
            maps = activate(convolve(next(indices), maps))
            if residual:
                inner = activate(convolve(next(indices), maps))
                maps = activate(maps + convolve(next(indices), inner))
        return self.embed(maps.transpose(1, 2).flatten(2))
