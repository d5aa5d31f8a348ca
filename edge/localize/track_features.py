"""What a tentative track has shown so far: the cues that tell a source from an echo or a fluke."""

import numpy as np

from edge.frontend.settings import BLOCK_FRAMES
from edge.frontend.sums import ones
from edge.localize.block import Block

_KEEP = 0.9  # Higher gathers more evidence, and forgives a poor start more slowly.
_CLOSE_FIT = 0.7  # Higher counts only cleaner bins, and fewer.
_LEAST_SUM = 0.3  # Added before the log. Lower makes more of single bins.
_WEIGHTINGS, _MEASURES = 4, 7


def weightings(salient: np.ndarray, block: Block) -> np.ndarray:
    """Four ways to count a block's bins: all that stand out, onsets, sharp onsets, loud onsets."""
    counts = np.empty((_WEIGHTINGS, *salient.shape), np.float32)
    counts[0], counts[1] = salient, block.fresh
    np.multiply(block.fresh, np.square(np.square(block.onset)), out=counts[2])
    loudness = np.sqrt(block.power)
    np.multiply(block.fresh, loudness * (10 / np.maximum.reduce(loudness, None)), out=counts[3])
    return counts


def evenness(block: Block) -> np.ndarray:
    """The channels' mean power over their highest: low for a drop that lands beside one."""
    power = block.spectra.power
    return np.add.reduce(power, 1) / (np.maximum.reduce(power, 1) * power.shape[1] + 1)


class TrackFeatures:
    def __init__(self) -> None:
        self._sums = np.zeros((_WEIGHTINGS, _MEASURES), np.float32)
        self._frames: list[float] = []  # Each one's count of bins that fit it best.
        self.at_birth: list[float] = []
        self.blocks = 0

    def add(
        self,
        counts: np.ndarray,
        fit: np.ndarray,
        rival_fit: np.ndarray,
        sharpness: np.ndarray,
        even: np.ndarray | float,
    ) -> None:
        """`rival_fit` is that of the best other track; `sharpness` is 1 for the highest bins."""
        measures = np.empty((_MEASURES, *fit.shape), np.float32)
        measures[0], measures[1] = 1, fit
        lead = np.maximum(fit - rival_fit, 0, out=measures[2])
        np.multiply(lead, fit > _CLOSE_FIT, out=measures[3])
        np.multiply(measures[3], sharpness, out=measures[4])
        np.multiply(np.maximum(rival_fit - fit, 0), rival_fit > _CLOSE_FIT, out=measures[5])
        np.multiply(lead, even, out=measures[6])
        self._sums *= _KEEP
        self._sums += counts.reshape(_WEIGHTINGS, -1) @ measures.reshape(_MEASURES, -1).T
        latest = (lead * counts[0]).dot(ones(len(sharpness))).tolist()
        self._frames = self._frames[-2 * BLOCK_FRAMES :] + latest
        self.blocks += 1

    def cues(self) -> list[float]:
        frames, sums = self._frames, self._sums.tolist()
        most = max(frames) + _LEAST_SUM
        # A drop or a click is over in two frames, and a sound that goes on fills the last.
        shape = [sum(frames) / most, frames[-1] / most, frames[-2] / most]
        evens = [row[6] / (row[2] + 1e-6) for row in sums]
        logs = np.log(self._sums[:, :6] + _LEAST_SUM).ravel().tolist()
        return self.at_birth + shape + evens + logs
