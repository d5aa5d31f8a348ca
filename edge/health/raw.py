"""Faults that show only in the stream as it came: clipping, copies, and channels that moved."""

from collections import deque
from collections.abc import Sequence

import numpy as np

from edge.frontend.fixed import FULL_SCALE, to_q23
from firmware_config.array import Array

_RAIL = 0.98 * FULL_SCALE  # Some cards limit just short of full scale.
_CLIPPED_SHARE = 0.01  # Of a block's samples. Less would report a clap's one peak.
_HEADROOM_DB = 6.0  # Less blames a microphone that is only a little more sensitive.
_LIVE_SHARE = 0.1  # Of a microphone's power.
_LAG_BLOCKS = 0.25  # A resampled block can be complete a little before its last sample is read.


class RawStream:
    """Keeps the latest samples, so that a block's own can be looked at when there is cause."""

    def __init__(self, array: Array, block_samples: float) -> None:
        self._channels, self._block_samples = list(array.channel_map), block_samples
        self.reset()

    def reset(self) -> None:
        self._pieces: deque[np.ndarray] = deque()
        self._first_sample = self._blocks = 0

    def add(self, samples: np.ndarray) -> None:
        self._pieces.append(samples.copy())  # The caller may fill its buffer again.

    def next_block(self) -> None:
        """Move on to the block that the methods below speak of."""
        self._start = max(0, int((self._blocks - _LAG_BLOCKS) * self._block_samples))
        self._blocks += 1
        while self._first_sample + len(self._pieces[0]) <= self._start:
            self._first_sample += len(self._pieces.popleft())

    def clipping(self, spread_db: float) -> tuple[list[int], bool]:
        """The microphones that clip, and whether the sound is too quiet to explain that."""
        size = np.abs(to_q23(self._block().T[self._channels]))
        clipping = np.flatnonzero((size > _RAIL).mean(axis=1) >= _CLIPPED_SHARE).tolist()
        usual_peak = np.sort(size.max(axis=1))[len(size) // 2]
        return clipping, usual_peak < _RAIL * 10 ** (-(_HEADROOM_DB + spread_db) / 20)

    def are_copies(self) -> bool:
        block = self._block()
        if block.item(-1, self._channels[0]) != block.item(-1, self._channels[-1]):
            return False  # One sample nearly always settles it.
        microphones = block[:, self._channels]
        return bool(microphones.any() and (microphones == microphones[:, :1]).all())

    def have_moved(self, trusted: Sequence[int], empty_places: int) -> bool:
        """Whether the microphones that are missing have turned up on the silent channels.

        Boards put processed channels, which are always live, before their microphones, and
        loopback after them.
        """
        spare = [each for each in range(self._pieces[0].shape[1]) if each not in self._channels]
        if not spare:
            return False
        loopback = [each for each in spare if each > max(self._channels)] or spare
        power = to_q23(self._block().T).var(axis=1)
        usual = np.median(power[self._channels][list(trusted)])
        # An empty place shows how much a silent channel hisses.
        least_live = np.clip(2 * power[self._channels].min(), usual * _LIVE_SHARE, usual / 2)
        return bool(0 < (power[loopback] > least_live).sum() <= empty_places)

    def _block(self) -> np.ndarray:
        start = self._start - self._first_sample
        stop = int((self._blocks - _LAG_BLOCKS) * self._block_samples) - self._first_sample
        parts = []
        for piece in self._pieces:
            if stop > 0:
                parts.append(piece[max(start, 0) : stop])
            start, stop = start - len(piece), stop - len(piece)
        if len({part.dtype for part in parts}) > 1:
            parts = [to_q23(part) / FULL_SCALE for part in parts]
        return np.concatenate(parts)
