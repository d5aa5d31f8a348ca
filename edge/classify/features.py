"""The network's input for one source: the log-mel of everything, and of that source's own bins.

Training makes its features with these same functions.
"""

import numpy as np

from edge.frontend.mel import DB_BITS, MASK_BITS, LogMel
from edge.inference.manifest import Normalisation

_SHARPNESS = 6.0
_BACKGROUND_COHERENCE = 0.3  # A bin that fits no source better than this is echo or noise.
_LEAST_MASK = 2
_OWN_LEVEL_AT_WORST_DB = -20.0
_HEADROOM = 1.25


def shares(coherences: np.ndarray) -> np.ndarray:
    """Divide each bin among the sources by how well it fits them: (sources, frames, bins)."""
    claims = np.exp((coherences - _BACKGROUND_COHERENCE) * _SHARPNESS)
    return claims / (claims.sum(axis=0) + 1)


def audible(power: np.ndarray, floor: np.ndarray) -> np.ndarray:
    """The part of each bin's power that is not background, from 0 to 1."""
    return np.maximum(1 - 2 * floor / power, 0)


def source_features(
    log_mel: LogMel, summed_power: np.ndarray, exponent: np.ndarray, own: np.ndarray
) -> np.ndarray:
    """Q16 decibels (frames, 2, bands), given the source's (frames, bins) part of each bin."""
    mask = np.full((len(own), 2, own.shape[1]), 2.0**MASK_BITS)
    np.maximum(np.rint(own * 2**MASK_BITS), _LEAST_MASK, out=mask[:, 1])
    return log_mel(summed_power[:, None], exponent, mask)


class Normaliser:
    """Refers a source's planes to its loudest band so far, so that gain does not matter."""

    def __init__(self, normalisation: Normalisation) -> None:
        self._range = normalisation.range_db * 2**DB_BITS
        self.reset()

    def reset(self) -> None:
        self._level = -np.inf

    def __call__(self, step: np.ndarray) -> np.ndarray:
        """One step of `source_features` to float32 (2, frames, bands)."""
        everything, own = step.max(axis=(0, 2)).tolist()
        self._level = max(self._level, own, everything + _OWN_LEVEL_AT_WORST_DB * 2**DB_BITS)
        scaled = (step.transpose(1, 0, 2) - (self._level - self._range)) / self._range
        return scaled.clip(0, _HEADROOM).astype(np.float32, order="C")
