"""A glance at raw audio that tells whether anything may have begun to sound.

It takes a few numpy calls where a block's analysis takes a hundred, and is about as keen.
"""

from collections.abc import Sequence
from functools import cache

import numpy as np

_BAND_HZ, _RUMBLE_HZ, _TAPER = 125, 250, 0.12
_MOST_MICROPHONES = 4
_MEMORY_GLANCES = 32
_LEAST_GLANCES = 4  # Their mean is steady enough to show that the background has fallen.
_FALL = 1.4
_TINY = 1e-15
# The margins follow the noise, which is less steady where the microphones all hear the same.
_FIRST_MARGIN, _LEAST_MARGIN, _MOST_MARGIN = 2.4, 2.0, 3.2
_MARGIN_RISE, _MARGIN_FALL = 1.15, 0.9999
_BROAD_MARGIN = 1.2  # For the mean of all bands, which is what a faint click raises.
_CALM_GLANCES, _CALM_DRIFT = 90, 1.5  # Longer than the detector remembers its background.


class EnergyGate:
    """Compares the power in narrow bands with what they held while all was quiet."""

    def __init__(self, rate_hz: int, nyquist_hz: float) -> None:
        self._segment = round(rate_hz / _BAND_HZ)
        self._bands = int(nyquist_hz / _BAND_HZ) - 3  # Converters alias near the top.
        self._table = _band_table(self._segment, self._bands)
        self.watch([0])

    def watch(self, channels: Sequence[int]) -> None:
        """Start afresh, on some of these channels of the stream."""
        self._channels = channels[:: max(1, len(channels) // _MOST_MICROPHONES)][:_MOST_MICROPHONES]
        self._usual = self._limit = np.zeros(self._bands, np.float32)
        self._broad_weights = self._when_calm_began = self._usual
        self._margin = np.full(self._bands, _FIRST_MARGIN, np.float32)
        self._glances: list[np.ndarray] = []
        self._learnt = self._calm_glances = 0

    @property
    def is_calm(self) -> bool:
        """For about 6 s there has been no source, and no band's background has moved."""
        return self._calm_glances >= _CALM_GLANCES

    def stirs(self, samples: np.ndarray) -> bool:
        """Whether about a block of (samples, channels) stands out. Too few to judge do."""
        if len(samples) < self._segment:
            return True
        if rest := len(samples) % self._segment:  # Two segments overlap, so that none is missed.
            samples = np.concatenate([samples[: self._segment], samples[rest:]])
        audio = np.empty((len(self._channels), len(samples)), np.float32)
        for row, channel in enumerate(self._channels):
            audio[row] = samples[:, channel]
        parts = audio.reshape(-1, self._segment).dot(self._table).reshape(-1, self._bands)
        parts *= parts
        power = _mean_weights(len(parts)).dot(parts)
        self._glances.append(power)
        return any((power > self._limit).tolist()) or bool(power.dot(self._broad_weights) > 1)

    def learn(self, was_quiet: bool, was_empty: bool) -> None:
        """The analysis has caught up, and tells whether the glances since were of background.

        `was_empty` adds that no source is open.
        """
        glances, self._glances = self._glances, []
        self._calm_glances = self._calm_glances + len(glances) if was_empty else 0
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
        self._broad_weights = 1 / (self._usual * (_BROAD_MARGIN * self._bands) + _TINY)
        drift = (self._usual + _TINY) / (self._when_calm_began + _TINY)
        if not 1 / _CALM_DRIFT < drift.min() <= drift.max() < _CALM_DRIFT:
            self._when_calm_began, self._calm_glances = self._usual, 0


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


@cache
def _mean_weights(count: int) -> np.ndarray:
    """A product with these takes a fraction of the time of `mean`."""
    return np.full(count, 1 / count, np.float32)
