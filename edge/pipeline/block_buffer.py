"""Samples that wait to be analysed together, which costs far less than each on its own."""

import math
from collections.abc import Sequence

import numpy as np

from edge.frontend.energy_gate import EnergyGate
from edge.pipeline.blas import OneBlasThread

_PIECE_S, _MOST_PIECE_VALUES = 0.768, 1 << 17  # The most that is analysed at once.
_LEAST_DOZE_BLOCKS = 4  # With fewer in a piece, the lookout would cost more than it saves.
_KEPT_BLOCKS = 2  # In a calm, the background is followed from these and the latest.


class BlockBuffer:
    """They wait for the rest of their block, and with a lookout for as long as nothing stirs."""

    def __init__(self, rate_hz: int, block_s: float, microphones: int, blas: OneBlasThread) -> None:
        self._rate_hz, self._block_samples, self._blas = rate_hz, block_s * rate_hz, blas
        self._most_samples = min(round(_PIECE_S * rate_hz), _MOST_PIECE_VALUES // microphones)
        self._energy_gate: EnergyGate | None = None
        self.reset()

    def use_energy_gate(self, analysed_rate_hz: int) -> None:
        if self._most_samples >= _LEAST_DOZE_BLOCKS * self._block_samples:
            self._energy_gate = EnergyGate(self._rate_hz, min(self._rate_hz, analysed_rate_hz) / 2)

    def watch(self, channels: Sequence[int]) -> None:
        """Those of the stream that the analysis uses."""
        if self._energy_gate:
            self._energy_gate.watch(channels)

    def reset(self) -> None:
        self._parts: list[np.ndarray] = []
        self._length = self._parts_seen = 0
        self._block_end = self._deadline = 0.0  # As lengths. With no deadline it is awake.
        self._stirred = False

    @property
    def has_blocks(self) -> bool:
        return self._parts_seen > 0

    def holds(self, samples: np.ndarray) -> bool:
        """Keep `samples` if they can wait. If not, it is time to `release`."""
        length = self._length + len(samples)
        if not self._can_join(samples):
            return False
        if length >= self._block_end:
            awake = not self._deadline or length >= self._block_end + self._block_samples
            if awake or self._stirs(samples) or length >= self._deadline:
                return False
            self._parts_seen = len(self._parts) + 1
            self._block_end += self._block_samples
        self._parts.append(samples.copy())  # The caller may fill its buffer again.
        self._length = length
        return True

    def shed(self) -> np.ndarray | None:
        """In a calm, give up the oldest of the blocks that the lookout has passed."""
        if not (self._parts_seen and self._energy_gate and self._energy_gate.is_calm):
            return None
        spare = self._parts_seen
        while spare and sum(map(len, self._parts[spare:])) < _KEPT_BLOCKS * self._block_samples:
            spare -= 1
        oldest, self._parts = self._parts[:spare], self._parts[spare:]
        return np.concatenate(oldest) if oldest else None

    def release(self, *latest: np.ndarray) -> list[np.ndarray]:
        """All that waited, then `latest`, in pieces that bound memory and stay in cache."""
        parts, rest, most = self._parts, [*latest], self._most_samples
        if parts and rest and len(rest[0]) <= most and self._can_join(rest[0]):
            parts.append(rest.pop())
        runs = [np.concatenate(parts), *rest] if parts else rest
        self._parts, self._length, self._parts_seen = [], 0, 0
        return [run[start : start + most] for run in runs for start in range(0, len(run), most)]

    def allow(self, missing_samples: int, idle_blocks: float) -> None:
        """After an analysis: what the next block lacks, and how many quiet ones could wait."""
        self._block_end, self._deadline = missing_samples, 0.0
        if self._energy_gate:
            self._energy_gate.learn(was_quiet=idle_blocks > 0, was_empty=idle_blocks == math.inf)
            # A click at the very end of one block is heard in the next.
            if idle_blocks >= 1 and not self._stirred:
                room = self._most_samples // self._block_samples - 1
                self._deadline = missing_samples + int(min(idle_blocks, room)) * self._block_samples
            self._stirred = False

    def _can_join(self, samples: np.ndarray) -> bool:
        first = self._parts[0] if self._parts else samples
        return first.dtype == samples.dtype and first.shape[1] == samples.shape[1]

    def _stirs(self, samples: np.ndarray) -> bool:
        assert self._energy_gate
        unseen = self._parts[self._parts_seen :]
        with self._blas:
            self._stirred = self._energy_gate.stirs(
                np.concatenate([*unseen, samples]) if unseen else samples
            )
        return self._stirred
