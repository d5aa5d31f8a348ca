"""The Fourier transform of a few frames, as two exact integer matrix products.

With n = columns * n1 + n2 and k = 32 * k2 + k1, the first stage sums over n1 and the second over
n2. The Hann window is folded into the first stage's tables and the twiddles into the second's.
Input is real, so only k1 <= 16 is computed, and the other bins are mirror images.
"""

from functools import cache
from math import frexp

import numpy as np

from edge.frontend.fixed import SAMPLE_BITS, quantise
from edge.frontend.settings import FrontEndSettings

ROWS = 32
FIRST_TABLE_BITS = 25  # 2^23 * 2^25 * a window that sums to 16 over a column: 2^52.
GUARD_BITS = 1  # Kept below the sample's last bit between the stages, leaving 2^28.
SECOND_TABLE_BITS = 18  # 2^28 * 2^18 * at most 64 columns: 2^52.
MANTISSA_BITS = 23
OFFSET_BINS = 2  # With a Hann window, these hold any DC offset.
# Times the other bins' peak. A larger offset would push a quiet sound out of the mantissas.
_MOST_OFFSET = 16
_RESIDUES = ROWS // 2 + 1
_OUTPUT_BITS = SAMPLE_BITS + GUARD_BITS + SECOND_TABLE_BITS


def scratch_for(settings: FrontEndSettings, channels: int, most_frames: int) -> np.ndarray:
    """Reused, because fresh arrays of this size cost more in page faults than in arithmetic."""
    return np.empty((2, most_frames * channels * settings.fft_samples // ROWS * 2 * _RESIDUES))


class Dft:
    """For one number of frames.

    Live, the caches are cold at every block, and each kind of numpy call costs more to fetch than
    to run. So the views are made once, and what is one number a frame is plain Python.
    """

    def __init__(
        self, settings: FrontEndSettings, channels: int, frames: int, scratch: np.ndarray
    ) -> None:
        size, hop, bins = settings.fft_samples, settings.hop_samples, settings.bins
        columns, count = size // ROWS, frames * channels
        self._hop = hop
        self._first = _first_stage_tables(size)
        self._second, self._order = _second_stage_tables(size)

        def view(which: int, *shape: int) -> np.ndarray:
            return np.ndarray(shape, buffer=scratch[which])

        # The steps take turns on the two halves of the scratch.
        self._folded = view(0, frames, channels, columns, ROWS)
        self._folded_by_frame = view(0, frames, channels * size)
        self._folded_by_column = view(0, count, columns, ROWS).transpose(1, 2, 0)
        self._sizes = view(1, frames, channels * size)
        self._partial = view(1, columns, 2 * _RESIDUES, count)
        self._partial_by_residue = view(1, 2 * columns, _RESIDUES, count).transpose(1, 2, 0)
        self._unordered_by_residue = view(0, count, _RESIDUES, 2 * columns).transpose(1, 0, 2)
        self._unordered = view(0, frames, channels, _RESIDUES * 2 * columns).view(complex)
        self._parts = view(1, frames, channels * 2 * bins)
        self._real, self._imaginary = np.moveaxis(view(1, frames, channels, bins, 2), -1, 0)
        self._above_offset = view(1, frames, channels, 2 * bins)[..., 2 * OFFSET_BINS :]

    def __call__(
        self, samples: np.ndarray, start: int, mantissa: np.ndarray, power: np.ndarray
    ) -> list[int]:
        """From `start` in Q23 (channels, samples), fill both arrays. Returns the exponents."""
        strides = 8 * self._hop, samples.strides[0], 8, 8 * len(self._first)
        self._folded[...] = np.ndarray(self._folded.shape, float, samples, 8 * start, strides)
        # A quiet frame is shifted up to full scale, so that rounding costs it little.
        peaks = np.maximum.reduce(np.abs(self._folded_by_frame, self._sizes), 1).tolist()
        headrooms = [max(SAMPLE_BITS - frexp(peak)[1], 0) for peak in peaks]
        _shift_up(self._folded_by_frame, headrooms)

        np.matmul(self._first, self._folded_by_column, self._partial)
        np.rint(self._partial, self._partial)
        np.matmul(self._partial_by_residue, self._second, self._unordered_by_residue)
        self._unordered.take(self._order, 2, mantissa, "wrap")

        parts = np.ndarray(self._parts.shape, float, mantissa)
        shifts = [MANTISSA_BITS - frexp(peak)[1] for peak in self._peaks(parts, mantissa)]
        _shift_up(parts, shifts)
        np.rint(parts, parts)
        np.multiply(parts, parts, self._parts)
        np.add(self._real, self._imaginary, power)
        return [-_OUTPUT_BITS - a - b for a, b in zip(headrooms, shifts, strict=True)]

    def _peaks(self, parts: np.ndarray, mantissa: np.ndarray) -> list[float]:
        """Of each frame's parts. A DC offset is first cut down, in place."""
        np.abs(parts, self._parts)
        peaks = np.maximum.reduce(self._parts, 1).tolist()
        for frame, others in enumerate(np.maximum.reduce(self._above_offset, (1, 2)).tolist()):
            if peaks[frame] > (most := others * _MOST_OFFSET):
                offset, peaks[frame] = mantissa[frame, :, :OFFSET_BINS].view(float), most
                offset.clip(-most, most, out=offset)
        return peaks


def _shift_up(by_frame: np.ndarray, bits: list[int]) -> None:
    np.multiply(by_frame, np.array([[2.0**each] for each in bits]), by_frame)


@cache
def _first_stage_tables(size: int) -> np.ndarray:
    """(n2, real then imaginary k1, n1), with the shift to the guard bits divided out."""
    window = np.sin(np.pi * np.arange(size) / size) ** 2
    angle = -2 * np.pi * np.outer(np.arange(_RESIDUES), np.arange(ROWS)) / ROWS
    tables = np.vstack([np.cos(angle), np.sin(angle)]) * window.reshape(ROWS, -1).T[:, None]
    return np.ascontiguousarray(
        quantise(tables, FIRST_TABLE_BITS) * 2.0 ** (GUARD_BITS - FIRST_TABLE_BITS)
    )


@cache
def _second_stage_tables(size: int) -> tuple[np.ndarray, np.ndarray]:
    """(k1, n2 and part, k2 and part), and the place of each bin among the outputs."""
    columns = size // ROWS
    bins = np.arange(_RESIDUES)[:, None] + ROWS * np.arange(columns)
    angle = -2 * np.pi * (bins[:, None, :] * np.arange(columns)[:, None] % size) / size
    cos, sin = (
        quantise(np.cos(angle), SECOND_TABLE_BITS),
        quantise(np.sin(angle), SECOND_TABLE_BITS),
    )
    mirror = np.where(bins > size // 2, -1, 1)[:, None, :]
    from_real, from_imaginary = (
        np.stack([cos, sin * mirror], -1),
        np.stack([-sin, cos * mirror], -1),
    )
    tables = np.stack([from_real, from_imaginary], axis=2).reshape(_RESIDUES, 2 * columns, -1)
    wanted = np.arange(size // 2 + 1)
    computed = np.where(wanted % ROWS < _RESIDUES, wanted, size - wanted)
    return tables, computed % ROWS * columns + computed // ROWS
