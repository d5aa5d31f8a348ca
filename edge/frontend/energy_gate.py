"""A cheap test of raw audio, which tells whether anything may have begun to sound.

It takes a few numpy calls where a block's analysis takes a hundred. It only decides when a block
is analysed, so a sound that it misses is reported late, and never lost.
"""

from collections.abc import Sequence
from operator import gt, mul

import numpy as np

_BAND_HZ = 250  # Narrower bands find a fainter tone, and cost more.
_RUMBLE_HZ = 250  # Sound below this is turned down, since it would leak into every band.
_TAPER = 0.12  # Of a segment. More leaks less, and hides a click near the segment's edge.
_MOST_MICROPHONES = 4  # More steady the bands' power, and cost more.
_MEMORY_BLOCKS = 32  # Longer gives a steadier background, and follows a change later.
_LEAST_BLOCKS, _FALL = 4, 1.4  # A mean of so many that is so much lower shows a real fall.
_TINY = 1e-15
# Wider margins open less often for nothing, and leave more faint sounds waiting. They follow the
# noise, which is less steady where the microphones all hear the same.
_FIRST_MARGIN, _LEAST_MARGIN, _MOST_MARGIN = 2.0, 1.7, 2.8
_MARGIN_RISE, _MARGIN_FALL = 1.15, 0.9999  # After opening for nothing, and each quiet block.
_BROAD_MARGIN = 1.2  # For the mean of all bands, which is what a faint click raises.


class EnergyGate:
    """Compares the power in narrow bands with what they held while all was quiet."""

    def __init__(self, rate_hz: int, nyquist_hz: float) -> None:
        self._segment = round(rate_hz / _BAND_HZ)
        self._bands = int(nyquist_hz / _BAND_HZ) - 2  # Converters alias near the top.
        self._table = _band_table(self._segment, self._bands)
        self.watch([0])

    def watch(self, channels: Sequence[int]) -> None:
        """Start afresh, on some of these channels of the stream."""
        chosen = channels[:: max(1, len(channels) // _MOST_MICROPHONES)][:_MOST_MICROPHONES]
        self._channels, self._microphones = _as_index(chosen), len(chosen)
        self._make_room(0)
        self._usual = self._limit = np.zeros(self._bands, np.float32)
        self._limits: list[float] = self._limit.tolist()
        self._broad_weights = self._limits
        self._margin = np.full(self._bands, _FIRST_MARGIN, np.float32)
        self._powers: list[list[float]] = []
        self._learnt = 0

    def opens(self, samples: np.ndarray) -> bool:
        """Whether about a block of (samples, channels) stands out. Too few to judge do."""
        if len(samples) < self._segment:
            return True
        if rest := len(samples) % self._segment:  # Two segments overlap, so that none is missed.
            samples = np.concatenate([samples[: self._segment], samples[rest:]])
        if len(samples) != self._length:
            self._make_room(len(samples))
        # After a sleep each kind of numpy call is slow, so a second product does the squares.
        self._audio[...] = samples[:, self._channels]
        self._segments.dot(self._scaled_table, self._parts)
        self._by_band.dot(self._by_part, self._products)
        bands = self._power.tolist()
        self._powers.append(bands)
        return any(map(gt, bands, self._limits)) or sum(map(mul, bands, self._broad_weights)) > 1

    def learn(self, was_quiet: bool) -> None:
        """The analysis has caught up, and tells whether the blocks since were background."""
        powers, self._powers = self._powers, []
        if not (was_quiet and powers):
            return
        mean = np.add.reduce(np.array(powers, np.float32)) / len(powers)
        self._learnt = min(self._learnt + len(powers), _MEMORY_BLOCKS)
        if self._learnt == _MEMORY_BLOCKS and self._usual.any():
            # The last block may hold the start of a sound, which the next block will show.
            mean = np.minimum(mean, self._limit * _MOST_MARGIN)
            self._margin[powers[-1] > self._limit] *= _MARGIN_RISE
        self._usual = self._usual + (mean - self._usual) * (len(powers) / self._learnt)
        if len(powers) >= _LEAST_BLOCKS:
            self._usual = np.minimum(self._usual, mean * _FALL)
        margin = np.maximum(self._margin * _MARGIN_FALL ** len(powers), _LEAST_MARGIN)
        self._margin = np.minimum(margin, _MOST_MARGIN)
        self._limit = self._usual * self._margin
        self._limits = self._limit.tolist()
        self._broad_weights = (1 / (self._usual * (_BROAD_MARGIN * self._bands) + _TINY)).tolist()

    def _make_room(self, length: int) -> None:
        """The arrays and views for blocks of this length, which seldom changes."""
        audio = np.empty((self._microphones, length), np.float32)
        self._length, self._audio = length, audio.T
        self._segments = audio.reshape(-1, self._segment)
        self._parts = np.empty((len(self._segments), 2 * self._bands), np.float32)
        self._by_part = self._parts.reshape(-1, self._bands)
        self._by_band = self._by_part.T
        self._products = np.empty((self._bands, self._bands), np.float32)
        self._power = self._products.diagonal()
        self._scaled_table = self._table / max(1, len(self._by_part)) ** 0.5  # Makes sums means.


def _as_index(channels: Sequence[int]) -> slice | list[int]:
    """A slice where they are neighbours, since that copies nothing."""
    neighbours = range(min(channels), max(channels) + 1)
    is_run = len(neighbours) == len(channels)
    return slice(neighbours.start, neighbours.stop) if is_run else list(channels)


def _band_table(segment: int, bands: int) -> np.ndarray:
    """(segment, cosines then sines). The window is nearly flat, so that no click falls in a gap.

    Such a window leaks, so the table first turns rumble down, and takes any DC offset out.
    """
    place = (np.arange(segment - 1)[:, None] + 0.5) / (segment - 1)
    window = np.sin(np.pi / 2 * np.minimum(np.minimum(place, 1 - place) / _TAPER, 1))
    phase = 2 * np.pi * np.arange(segment - 1)[:, None] / segment * np.arange(1, bands + 1)
    waves = np.hstack([np.cos(phase), np.sin(phase)]) * window
    pole = 1 - 2 * np.pi * _RUMBLE_HZ / _BAND_HZ / segment
    table = np.pad(waves, ((1, 0), (0, 0))) - pole * np.pad(waves, ((0, 1), (0, 0)))
    return (table - table.mean(axis=0)).astype(np.float32)
