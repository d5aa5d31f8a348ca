"""A glance at raw audio that tells whether anything may have begun to sound.

It costs about a seventh of a block's analysis. It decides only when that analysis is done, and
never what it finds.
"""

from collections.abc import Sequence
from functools import cache

import numpy as np

_BAND_HZ = 125
_MOST_MICROPHONES = 4
_MEMORY_GLANCES = 32
_LEAST_GLANCES = 4  # Their mean is steady enough to show that the background has fallen.
_FALL = 1.4
# The margins follow the noise, which is less steady where the microphones all hear the same.
_FIRST_MARGIN, _LEAST_MARGIN, _MOST_MARGIN = 2.4, 2.0, 3.2
_MARGIN_RISE, _MARGIN_FALL = 1.15, 0.9999


class Lookout:
    """Compares the power in narrow bands with what they held while all was quiet."""

    def __init__(self, rate_hz: int, top_hz: float) -> None:
        self._segment = round(rate_hz / _BAND_HZ)
        self._bands = int(top_hz / _BAND_HZ)
        turns = (np.arange(self._segment)[:, None] + 0.5) / self._segment
        phase = 2 * np.pi * turns * np.arange(1, self._bands + 1)
        table = np.hstack([np.cos(phase), np.sin(phase)]) * np.sin(np.pi * turns)
        self._table = (table - table.mean(axis=0)).astype(np.float32)  # Deaf to a DC offset.
        self.watch([0])

    def watch(self, channels: Sequence[int]) -> None:
        """Start afresh, on some of these channels of the stream."""
        self._channels = channels[:: max(1, len(channels) // _MOST_MICROPHONES)][:_MOST_MICROPHONES]
        self._usual = self._limit = np.zeros(self._bands, np.float32)
        self._margin = np.full(self._bands, _FIRST_MARGIN, np.float32)
        self._glances: list[np.ndarray] = []
        self._learnt = 0

    def stirs(self, samples: np.ndarray) -> bool:
        """Whether about a block of (samples, channels) stands out. Too few to judge do."""
        if not (length := len(samples) // self._segment * self._segment):
            return True
        audio = np.empty((len(self._channels), length), np.float32)
        for row, channel in enumerate(self._channels):
            audio[row] = samples[-length:, channel]
        parts = audio.reshape(-1, self._segment).dot(self._table).reshape(-1, self._bands)
        parts *= parts
        power = _mean_weights(len(parts)).dot(parts)
        self._glances.append(power)
        return True in (power > self._limit).tolist()

    def learn(self, was_quiet: bool) -> None:
        """The analysis has caught up, and tells whether the glances since were of background."""
        glances, self._glances = self._glances, []
        if not (was_quiet and glances):
            return
        mean = np.add.reduce(glances) / len(glances)
        self._learnt = min(self._learnt + len(glances), _MEMORY_GLANCES)
        if self._learnt == _MEMORY_GLANCES and self._usual.any():
            # The last glance may hold the start of a sound, which the next block will show.
            mean = np.minimum(mean, self._limit * _MOST_MARGIN)
            self._margin[glances[-1] > self._limit] *= _MARGIN_RISE
        self._usual = self._usual + (mean - self._usual) * (len(glances) / self._learnt)
        if len(glances) >= _LEAST_GLANCES:
            self._usual = np.minimum(self._usual, mean * _FALL)
        margin = np.maximum(self._margin * _MARGIN_FALL ** len(glances), _LEAST_MARGIN)
        self._margin = np.minimum(margin, _MOST_MARGIN)
        self._limit = self._usual * self._margin


@cache
def _mean_weights(count: int) -> np.ndarray:
    """A product with these takes a fraction of the time of `mean`."""
    return np.full(count, 1 / count, np.float32)
