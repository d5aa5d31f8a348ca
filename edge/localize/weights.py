"""How far a bin is to be trusted: it must stand out from the background and its own echo."""

import numpy as np

from edge.localize.block import BLOCK_FRAMES

QUIET_BINS = 1.5  # A block with less salience than this, in all, holds nothing to locate.
_ECHO_DECAY = 0.7  # Per frame: about 100 dB a second.
_ECHO_MARGIN = 2.2
_LEAST_SCORE, _SPREAD, _LEAST_SHARE = 1.0, 0.6, 0.1


def salience(power: np.ndarray, ceiling: np.ndarray, band: np.ndarray) -> np.ndarray:
    """From 0 at the background's ceiling towards 1 far above it; 0 where `band` is."""
    weight = band - ceiling / power
    return np.maximum(weight, 0, out=weight)


def stands_out(score: float, bins: float) -> bool:
    """Whether a sum of fits is more than so many bins of echo and noise would give."""
    return score > _LEAST_SCORE + _SPREAD * bins**0.5 + _LEAST_SHARE * bins


def best_fit(fits: list[np.ndarray]) -> np.ndarray:
    """Each bin's best fit, or 0 if none is better than chance."""
    best = np.maximum(fits[0], 0)
    for fit in fits[1:]:
        np.maximum(best, fit, out=best)
    return best


class Onsets:
    """A bin that rises above the fading envelope of its past holds direct sound, not echo."""

    def __init__(self, bins: int) -> None:
        self._history = np.zeros((BLOCK_FRAMES + 1, bins), np.float32)

    def forget(self) -> None:
        self._history[-1] = 0

    def weigh(self, power: np.ndarray) -> np.ndarray:
        envelope = self._history
        envelope[0] = envelope[-1]
        for frame in range(BLOCK_FRAMES):
            np.maximum(envelope[frame] * _ECHO_DECAY, power[frame], out=envelope[frame + 1])
        weight = envelope[:-1] * (-_ECHO_DECAY * _ECHO_MARGIN) / power
        weight += 1
        return np.maximum(weight, 0, out=weight)
