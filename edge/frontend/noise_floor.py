"""The background's power in each bin, by minimum statistics over the last few seconds."""

from collections import deque
from typing import NamedTuple

import numpy as np

from edge.frontend.sums import ones

SILENCE = 1e-11  # About the power of 24-bit rounding noise in one bin.
MEMORY_BLOCKS = 80  # Longer keeps long sounds out of the floor, and follows a rising one later.
_WINDOWS = 5  # The memory is let go in so many parts. More is smoother, and costs more.
_SMOOTHING = 0.3  # Higher finds shorter pauses, and gives a noisier floor.
_BIAS = 1.5  # The least of many noisy readings lies below their mean.
_FIRST_BIAS, _BIAS_BLOCKS = 1.0, 48  # The least of a few does not, so the bias grows in.
_PAUSE_DEPTH = 6.0  # At first, a block this far down is a pause. Lower takes noise for one.
_COLD_BLOCKS = 4  # Fewer find a sound that begins sooner, against a noisier floor.
_COLD_GUESS = 0.01  # Lower counts more of the first blocks as sound, noise included.
_DROPOUT_BLOCKS = 4  # Zeros for longer are a mute, after which the room may have changed.
# Of the ceiling over the floor. Narrower hears fainter sounds, and wakes more often for noise.
_FIRST_MARGIN, _LEAST_MARGIN, _MOST_MARGIN = 5.0, 3.0, 12.0
_MARGIN_RISE, _MARGIN_FALL = 1.04, 0.98  # For each block: one in three may have stray bins.
_STRAY_BINS = 0.08  # Far less than a search needs, so that noise seldom starts one.


class Background(NamedTuple):
    floor: np.ndarray  # Its mean power.
    ceiling: np.ndarray  # The power that it seldom exceeds.
    cold: bool  # Too little has been heard to tell sound from background, so these guess low.

    def scaled(self, gain: float | np.ndarray) -> "Background":
        return Background(self.floor * gain, self.ceiling * gain, self.cold)


class NoiseFloor:
    """Falls at once, and rises to a steady sound within MEMORY_BLOCKS (about 5 s)."""

    def __init__(self, bins: int, microphones: int = 2) -> None:
        self._bins, self._zero_blocks = bins, 0
        self._first_margin = _FIRST_MARGIN * max(1, 2 / microphones)
        self._restart()

    def _restart(self) -> None:
        bins, self._blocks = self._bins, 0
        self._margin, self._window_end = self._first_margin, MEMORY_BLOCKS // _WINDOWS
        self._smoothed = np.zeros(bins, np.float32)
        # Over the whole memory, and over the window that is being filled.
        self._least = np.full((2, bins), np.inf, np.float32)
        self._windows: deque[np.ndarray] = deque(maxlen=_WINDOWS - 1)

    def update(self, power: np.ndarray) -> Background:
        """Take in a block's (frames, bins) power."""
        frames, zeros = power.dot(ones(self._bins)).tolist(), 1.1 * SILENCE * self._bins
        # Zeros come from a card that is starting, muted or late, and say nothing of the room.
        self._zero_blocks = self._zero_blocks + 1 if max(frames) < zeros else 0
        is_warm = self._blocks > _COLD_BLOCKS
        if self._zero_blocks > _DROPOUT_BLOCKS * is_warm:
            self._restart()
            return Background(power[0], power[0] * self._margin, cold=True)
        if min(frames) >= zeros or not is_warm:
            self._smooth(ones(len(power)).dot(power) * (_BIAS / len(power)))
        cold = self._blocks <= _COLD_BLOCKS
        floor = self._smoothed * (_COLD_GUESS / _BIAS) if cold else self._least_lately()
        return Background(floor, floor * self._margin, cold)

    def adapt(self, bins_above: float) -> None:
        """Keep the ceiling just clear of the noise.

        Noise from one place, such as a fan's, does not average out over the microphones as
        diffuse noise does, and so needs a wider margin.
        """
        margin = self._margin * (_MARGIN_RISE if bins_above > _STRAY_BINS else _MARGIN_FALL)
        self._margin = min(max(margin, _LEAST_MARGIN), _MOST_MARGIN)

    def widen(self, factor: float) -> None:
        """Make room at once for noise that averages out over fewer microphones."""
        self._margin = min(self._margin * max(1, factor), _MOST_MARGIN)

    def scale(self, gain: float) -> None:
        """All that was heard so far would now have so many times the power."""
        self._least = self._least * gain
        self._smoothed = np.maximum(self._smoothed, self._least[0])
        self._windows = deque((each * gain for each in self._windows), self._windows.maxlen)

    def _smooth(self, power: np.ndarray) -> None:
        self._blocks += 1
        # The first block may be partly zeros, so the mean begins again with the second.
        share = max(_SMOOTHING, 1 / max(1, self._blocks - 1))
        self._smoothed += (power - self._smoothed) * share
        if self._blocks < MEMORY_BLOCKS:
            # A sound that was there from the start is in the floor until its first pause.
            np.minimum(self._smoothed, power * _PAUSE_DEPTH, out=self._smoothed)

    def _least_lately(self) -> np.ndarray:
        least = self._least = np.minimum(self._least, self._smoothed)
        if self._blocks >= self._window_end:
            self._window_end += MEMORY_BLOCKS // _WINDOWS
            self._windows.append(least[1])
            least = self._least = np.array([np.minimum.reduce(self._windows), self._smoothed])
        if self._blocks < _BIAS_BLOCKS:
            bias = _FIRST_BIAS + (_BIAS - _FIRST_BIAS) * (self._blocks / _BIAS_BLOCKS) ** 0.5
            return least[0] * (bias / _BIAS)
        return least[0]
