"""The background's power in each bin, from the quietest moments of the last few seconds."""

from collections import deque

import numpy as np

SILENCE = 1e-11  # About the power of 24-bit rounding noise in one bin.
MEMORY_BLOCKS = 80
_WINDOWS = 5
_SMOOTHING = 0.3
_BIAS = 1.5  # The least of many noisy readings lies below their mean.
_COLD_BLOCKS = 4
_COLD_GUESS = 0.01


class NoiseFloor:
    """Falls at once, and rises to a steady sound within MEMORY_BLOCKS (about 5 s).

    While `cold`, too little has been heard to tell sound from background, so it guesses low.
    """

    def __init__(self, bins: int) -> None:
        self._blocks = 0
        self._smoothed = np.zeros(bins, np.float32)
        self._least = self._window_least = np.full(bins, np.inf, np.float32)
        self._windows: deque[np.ndarray] = deque(maxlen=_WINDOWS - 1)

    @property
    def cold(self) -> bool:
        return self._blocks <= _COLD_BLOCKS

    def update(self, power: np.ndarray) -> np.ndarray:
        """Take in a block's (frames, bins) power, and return the floor."""
        self._blocks += 1
        share = max(_SMOOTHING, 1 / self._blocks)
        self._smoothed *= 1 - share
        self._smoothed += np.add.reduce(power) * (share / len(power))
        if self.cold:
            return self._smoothed * _COLD_GUESS
        self._window_least = np.minimum(self._window_least, self._smoothed)
        floor = np.minimum(self._least, self._window_least)
        if self._blocks % (MEMORY_BLOCKS // _WINDOWS) == 0:
            self._windows.append(self._window_least)
            self._least, self._window_least = np.min(self._windows, axis=0), self._smoothed.copy()
        floor *= _BIAS
        return floor
