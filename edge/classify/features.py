"""The network's input for one track: the log-mel of everything, and of that track's own bins.

Training makes its features with these same functions.
"""

import numpy as np

from edge.frontend.mel import DB_BITS, MASK_BITS, LogMel
from edge.inference.manifest import Normalisation

_LEAST_MASK = 2  # Of 256. Lower would show the mask's own noise as deep holes.
_OWN_LEVEL_AT_WORST_DB = -20.0  # Against everything, so that a faint track is not blown up.
_HEADROOM = 1.25  # For a rival that is louder than the track.


def source_features(
    log_mel: LogMel, summed_power: np.ndarray, exponent: np.ndarray, own: np.ndarray
) -> np.ndarray:
    """Q16 decibels (frames, 2, bands), given the track's (frames, bins) share of each bin."""
    mask = np.full((len(own), 2, own.shape[1]), 2.0**MASK_BITS)
    np.maximum(np.rint(own * 2**MASK_BITS), _LEAST_MASK, out=mask[:, 1])
    return log_mel(summed_power[:, None], exponent, mask)


class Normaliser:
    """Refers a track's features to its loudest band of late, so that gain does not matter."""

    def __init__(self, normalisation: Normalisation) -> None:
        self._range = normalisation.range_db * 2**DB_BITS
        self._release = normalisation.release_db * 2**DB_BITS
        self.reset()

    def reset(self) -> None:
        self._level = -np.inf

    def __call__(self, step: np.ndarray) -> np.ndarray:
        """One step of `source_features` to float32 (2, frames, bands)."""
        everything, own = step.max(axis=(0, 2)).tolist()
        least = everything + _OWN_LEVEL_AT_WORST_DB * 2**DB_BITS
        self._level = max(self._level - self._release, own, least)
        scaled = (step.transpose(1, 0, 2) - (self._level - self._range)) / self._range
        return scaled.clip(0, _HEADROOM).astype(np.float32, order="C")
