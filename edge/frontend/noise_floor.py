"""The background's power in each bin, from the quietest moments of the last few seconds."""

from collections import deque
from typing import NamedTuple

import numpy as np

from edge.frontend.sums import ones, total

SILENCE = 1e-11  # About the power of 24-bit rounding noise in one bin.
MEMORY_BLOCKS = 80
_WINDOWS = 5
_SMOOTHING = 0.3
_BIAS = 1.5  # The least of many noisy readings lies below their mean.
_COLD_BLOCKS = 4
_COLD_GUESS = 0.01
_FIRST_MARGIN, _LEAST_MARGIN, _MOST_MARGIN = 8.0, 3.0, 12.0
_MARGIN_RISE, _MARGIN_FALL = 1.04, 0.98
_STRAY_BINS = 0.08


class Background(NamedTuple):
    floor: np.ndarray  # Its mean power.
    ceiling: np.ndarray  # The power that it seldom exceeds.
    cold: bool  # Too little has been heard to tell sound from background, so these guess low.


class NoiseFloor:
    """Falls at once, and rises to a steady sound within MEMORY_BLOCKS (about 5 s)."""

    def __init__(self, bins: int) -> None:
        self._bins = bins
        self._restart()

    def _restart(self) -> None:
        bins, self._blocks = self._bins, 0
        self._margin = _FIRST_MARGIN
        self._smoothed = np.zeros(bins, np.float32)
        # Over the whole memory, and over the window that is being filled.
        self._least = np.full((2, bins), np.inf, np.float32)
        self._windows: deque[np.ndarray] = deque(maxlen=_WINDOWS - 1)

    def update(self, power: np.ndarray) -> Background:
        """Take in a block's (frames, bins) power."""
        summed = ones(len(power)).dot(power)
        if total(summed) < 1.1 * SILENCE * power.size:
            # Zeros come from a card that is starting or muted, and say nothing of the room.
            self._restart()
            return Background(summed, summed, cold=True)
        self._blocks += 1
        share = max(_SMOOTHING, 1 / self._blocks)
        self._smoothed *= 1 - share
        self._smoothed += summed * (_BIAS * share / len(power))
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

    def _least_lately(self) -> np.ndarray:
        least = self._least = np.minimum(self._least, self._smoothed)
        if self._blocks % (MEMORY_BLOCKS // _WINDOWS) == 0:
            self._windows.append(least[1])
            least = self._least = np.array([np.minimum.reduce(self._windows), self._smoothed])
        return least[0]
