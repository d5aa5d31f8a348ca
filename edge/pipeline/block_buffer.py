"""Samples that wait to be analysed together, which costs far less than each on its own."""

from collections.abc import Sequence

import numpy as np

from edge.frontend.energy_gate import EnergyGate
from edge.pipeline.blas import OneBlasThread

# The most that is analysed at once. More costs less, and holds a faint sound back for longer.
_PIECE_S, _MOST_PIECE_VALUES = 0.768, 1 << 17
_LEAST_DOZE_BLOCKS = 4  # With fewer in a piece, the energy gate would cost more than it saves.


class BlockBuffer:
    """They wait for the rest of their block, and with an energy gate until that opens."""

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
        self._gate_opened = False

    @property
    def has_blocks(self) -> bool:
        return self._parts_seen > 0

    def holds(self, samples: np.ndarray) -> bool:
        """Keep `samples` if they can wait. If not, it is time to `release`."""
        length = self._length + len(samples)
        if self._parts and not self._can_join(samples):
            return False
        if length >= self._block_end:
            awake = not self._deadline or length >= self._block_end + self._block_samples
            if awake or self._opens_gate(samples) or length >= self._deadline:
                return False
            self._parts_seen = len(self._parts) + 1
            self._block_end += self._block_samples
        self._parts.append(samples.copy())  # The caller may fill its buffer again.
        self._length = length
        return True

    def release(self, *latest: np.ndarray) -> list[np.ndarray]:
        """All that waited, then `latest`, in pieces that bound memory and stay in cache."""
        parts, rest, most = self._parts, [*latest], self._most_samples
        if not parts and len(rest) == 1 and len(rest[0]) <= most:
            return rest  # A card's block amid sound.
        if parts and rest and len(rest[0]) <= most and self._can_join(rest[0]):
            parts.append(rest.pop())
        runs = [np.concatenate(parts), *rest] if parts else rest
        self._parts, self._length, self._parts_seen = [], 0, 0
        return [run[start : start + most] for run in runs for start in range(0, len(run), most)]

    def allow(self, missing_samples: int, idle_blocks: float) -> None:
        """After an analysis: what the next block lacks, and how many quiet ones could wait."""
        self._block_end, self._deadline = missing_samples, 0.0
        if self._energy_gate:
            self._energy_gate.learn(was_quiet=idle_blocks > 0)
            # A click at the very end of one block is heard in the next.
            if idle_blocks >= 1 and not self._gate_opened:
                room = self._most_samples // self._block_samples - 1
                self._deadline = missing_samples + int(min(idle_blocks, room)) * self._block_samples
            self._gate_opened = False

    def _can_join(self, samples: np.ndarray) -> bool:
        first = self._parts[0]
        return (first.dtype, first.shape[1]) == (samples.dtype, samples.shape[1])

    def _opens_gate(self, samples: np.ndarray) -> bool:
        assert self._energy_gate
        unseen = self._parts[self._parts_seen :]
        with self._blas:
            self._gate_opened = self._energy_gate.opens(
                np.concatenate([*unseen, samples]) if unseen else samples
            )
        return self._gate_opened
