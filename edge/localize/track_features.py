"""What a tentative track has shown so far: the cues that tell a source from an echo or a fluke."""

import numpy as np

_KEEP = 0.9
_CLOSE_FIT = 0.7
_WEIGHTINGS, _MEASURES = 4, 6


def weightings(salient: np.ndarray, onset: np.ndarray, power: np.ndarray) -> np.ndarray:
    """Four ways to count a block's bins: all that stand out, onsets, sharp onsets, loud onsets."""
    counts = np.empty((_WEIGHTINGS, *power.shape), np.float32)
    counts[0] = salient
    fresh = np.multiply(salient, onset, out=counts[1])
    np.multiply(fresh, np.square(np.square(onset)), out=counts[2])
    loudness = np.sqrt(power)
    np.multiply(fresh, loudness * (10 / np.maximum.reduce(loudness, None)), out=counts[3])
    return counts.reshape(_WEIGHTINGS, -1)


class TrackFeatures:
    def __init__(self) -> None:
        self._sums = np.zeros((_WEIGHTINGS, _MEASURES), np.float32)
        self.blocks = 0

    def add(
        self, counts: np.ndarray, fit: np.ndarray, rival_fit: np.ndarray, sharpness: np.ndarray
    ) -> None:
        """`rival_fit` is that of the best other track; `sharpness` is 1 for the highest bins."""
        measures = np.empty((_MEASURES, *fit.shape), np.float32)
        measures[0], measures[1] = 1, fit
        lead = np.maximum(fit - rival_fit, 0, out=measures[2])
        np.multiply(lead, fit > _CLOSE_FIT, out=measures[3])
        np.multiply(measures[3], sharpness, out=measures[4])
        np.multiply(np.maximum(rival_fit - fit, 0), rival_fit > _CLOSE_FIT, out=measures[5])
        self._sums *= _KEEP
        self._sums += counts @ measures.reshape(_MEASURES, -1).T
        self.blocks += 1

    def cues(self) -> np.ndarray:
        return np.log(self._sums.ravel() + 0.3)
