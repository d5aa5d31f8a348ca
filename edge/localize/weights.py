"""How far a bin is to be trusted: it must stand out from the background and its own echo."""

from functools import reduce

import numpy as np

from edge.frontend.settings import BLOCK_FRAMES

QUIET_BINS = 1.5  # A block with less salience than this, in all, holds nothing to locate.
_ECHO_DECAY = 0.7  # Per frame: about 100 dB a second.
_ECHO_MARGIN = 2.2  # Wider lets less echo through, and fewer of a soft sound's bins.
# Lower values hear fainter sources, and keep tracks alive on more echo.
_LEAST_SCORE, _SPREAD, _LEAST_SHARE = 1.0, 0.6, 0.1


def salience(power: np.ndarray, ceiling: np.ndarray, band: np.ndarray) -> np.ndarray:
    """From 0 at the background's ceiling towards 1 far above it; 0 where `band` is."""
    weight = band - ceiling / power
    return np.maximum(weight, 0, out=weight)


def stands_out(score: float, bins: float) -> bool:
    """Whether a sum of fits is more than so many bins of echo and noise would give."""
    return score > _LEAST_SCORE + _SPREAD * bins**0.5 + _LEAST_SHARE * bins


def best_fit(fits: list[np.ndarray]) -> np.ndarray:
    return reduce(np.maximum, fits)


class Onsets:
    """A bin that rises above the fading envelope of its past holds direct sound, not echo."""

    def __init__(self, bins: int) -> None:
        # Later frames are scaled up, which spares scaling the envelope down at each.
        self._rise = (_ECHO_DECAY ** -np.arange(1.0, BLOCK_FRAMES + 1)[:, None]).astype(np.float32)
        envelope = np.zeros((BLOCK_FRAMES + 1, bins), np.float32)
        self._rows, self._before, self._carried = list(envelope), envelope[:-1], 0.0
        self.echo = self._before  # The envelope with a margin, over the last weighed power.

    def forget(self) -> None:
        self._carried = 0.0

    def weigh(self, power: np.ndarray) -> np.ndarray:
        rows, risen = self._rows, power * self._rise
        np.multiply(rows[-1], self._carried, out=rows[0])
        self._carried = _ECHO_DECAY**BLOCK_FRAMES
        for frame in range(BLOCK_FRAMES):
            np.maximum(rows[frame], risen[frame], out=rows[frame + 1])
        self.echo = self._before / risen
        self.echo *= _ECHO_MARGIN
        return np.maximum(1 - self.echo, 0)
