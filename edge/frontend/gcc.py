"""GCC-PHAT: unit phasors, their cross-spectra, and the correlation at the wanted lags."""

from functools import cache

import numpy as np

from edge.frontend.dft import OFFSET_BINS
from edge.frontend.fixed import quantise
from edge.frontend.settings import FrontEndSettings
from edge.frontend.stft import Spectra

PHASOR_BITS = 11
CROSS_BITS = 2 * PHASOR_BITS
FADE_BITS = 12  # Bins more than 72 dB below the frame's peak hold little but rounding noise.
LEAST_DIVISOR = 2.0**7  # So that the root's truncation lengthens a phasor by under 1%.
RECIPROCAL_BITS = 28
NARROW_CROSS_BITS = 7
GCC_BITS = 23


def phasors(spectra: Spectra) -> np.ndarray:
    """Each bin at unit length, Q11 complex64 (frames, channels, bins); near-empty bins fade out.

    IEEE square roots and quotients are correctly rounded, so their floors are the integer ones.
    """
    length = np.sqrt(spectra.power)
    np.floor(length, out=length)
    peaks = np.maximum.reduce(length[..., OFFSET_BINS:], (1, 2)).tolist()
    least = [max(peak // 2**FADE_BITS, LEAST_DIVISOR) for peak in peaks]
    np.maximum(length, np.array(least)[:, None, None], out=length)
    gain = np.divide(2.0 ** (PHASOR_BITS + RECIPROCAL_BITS), length, out=length)
    np.floor(gain, out=gain)
    gain *= 2.0**-RECIPROCAL_BITS
    scaled = gain.astype(complex)  # A product of mixed types would convert them piecemeal.
    parts = np.multiply(scaled, spectra.mantissa, scaled).view(float)
    return np.rint(parts, out=parts).astype(np.float32).view(np.complex64)


@cache
def microphone_pairs(channels: int) -> tuple[np.ndarray, np.ndarray]:
    """The earlier and the later channel of each pair, in the order 01, 02, ... 12, 13, ..."""
    earlier, later = np.triu_indices(channels, 1)
    return earlier, later


def cross_spectra(unit: np.ndarray) -> np.ndarray:
    """Later times conjugate earlier phasors: Q22 complex64 (frames, pairs, bins), below 2^23."""
    earlier, later = microphone_pairs(unit.shape[1])
    cross = unit.take(later, axis=1)
    cross *= unit.conj().take(earlier, axis=1)
    return cross


class GccPhat:
    """Lags [-lags / 2, lags / 2) in samples; a positive lag means the later channel lags."""

    def __init__(self, settings: FrontEndSettings, lags: int) -> None:
        size = settings.fft_samples
        # Q7 cross-spectra * size / 2 bins * the table come to 2^23, which float32 sums exactly.
        table_bits = GCC_BITS - NARROW_CROSS_BITS - (size.bit_length() - 2)
        turns = np.outer(np.arange(settings.bins), np.arange(lags) - lags // 2) % size / size
        table = np.stack([np.cos(2 * np.pi * turns), -np.sin(2 * np.pi * turns)], axis=1)
        table[[0, -1]] /= 2  # These bins have no mirror image.
        self._table = quantise(table, table_bits).reshape(-1, lags).astype(np.float32)

    def __call__(self, cross: np.ndarray) -> np.ndarray:
        """(frames, pairs, bins) cross-spectra to Q23 float32 (frames, pairs, lags)."""
        narrow = cross.view(np.float32) * np.float32(2.0 ** (NARROW_CROSS_BITS - CROSS_BITS))
        np.rint(narrow, out=narrow)
        return (narrow.reshape(-1, len(self._table)) @ self._table).reshape(*cross.shape[:2], -1)
