"""Floats can hold what no converter gives: NaN, infinity, and values far above full scale."""

import logging
import math
from collections.abc import Iterable

import numpy as np

from firmware_config.errors import EdgeError

log = logging.getLogger(__name__)

_HIGHEST = 4.0  # Filters and codecs overshoot, and saturating a peak by this much does little harm.
_STRAY_FRAMES = 64  # In one chunk, so few high frames are a glitch and not the sound's level.
HIGHEST_SCALE = 2.0**32  # No program scales its samples beyond this, so the bytes are damaged.


class Mender:
    """Repeats a channel's last good sample in place of a bad one. A zero would be a click."""

    def __init__(self, name: str) -> None:
        self._name, self._warned = name, False
        self.reset()

    def reset(self) -> None:
        self._last: np.ndarray | float = 0.0

    def mend(self, samples: np.ndarray) -> np.ndarray:
        """(samples, channels), copied if any has to change."""
        if not len(samples):
            return samples
        if not _in_range(samples):
            if not self._warned:
                log.warning("%s: has NaN, infinite or stray samples, which are bridged", self._name)
                self._warned = True
            good = np.abs(samples) <= _HIGHEST
            latest = np.maximum.accumulate(np.where(good, np.arange(len(good))[:, None], -1))
            samples = np.where(latest < 0, self._last, np.take_along_axis(samples, latest, 0))
        self._last = samples[-1].copy()
        return samples


def _in_range(samples: np.ndarray) -> bool:
    """False for NaN too."""
    return bool(samples.min(initial=0) >= -_HIGHEST and samples.max(initial=0) <= _HIGHEST)


def _frame_sizes(samples: np.ndarray) -> np.ndarray:
    return np.abs(samples).max(axis=1, where=np.isfinite(samples), initial=0)


def check_scale(samples: np.ndarray, name: str) -> None:
    """For a stream, whose peak cannot be known in time to turn it down."""
    if _in_range(samples):
        return
    sizes = _frame_sizes(samples)
    if np.count_nonzero(sizes > _HIGHEST) > min(_STRAY_FRAMES, len(sizes) // 2):
        raise EdgeError(
            f"{name}: has floats that reach {sizes.max():.3g}, where full scale is 1; "
            "divide them by their full scale, such as 32768 if they were int16"
        )


def gain_to_fit(chunks: Iterable[np.ndarray], name: str) -> float:
    """A power of two, which changes no sample's digits; 1 for a recording that fits as it is."""
    peak, any_number = 0.0, False
    for samples in chunks:
        if _in_range(samples):
            any_number = True
            continue
        sizes = _frame_sizes(samples)
        any_number |= bool(np.isfinite(samples).any())
        if len(sizes) > _STRAY_FRAMES and sizes.max() <= HIGHEST_SCALE:
            peak = max(peak, float(np.partition(sizes, -_STRAY_FRAMES)[-_STRAY_FRAMES]))
    if not any_number:
        raise EdgeError(f"{name}: every sample is NaN or infinite; record or export it again")
    if peak <= _HIGHEST:
        return 1.0
    gain = 2.0 ** -math.ceil(math.log2(peak))
    log.warning(
        "%s: its samples pass %.3g where full scale is 1, so it is turned down by %.0f dB",
        name,
        peak,
        -20 * math.log10(gain),
    )
    return gain
