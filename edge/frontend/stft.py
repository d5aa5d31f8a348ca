"""The short-time Fourier transform, as two exact integer matrix products.

With n = columns * n1 + n2 and k = 32 * k2 + k1, the first stage sums over n1 and the second over
n2. The Hann window is folded into the first stage's tables and the twiddles into the second's.
Input is real, so only k1 <= 16 is computed, and the other bins are mirror images.
"""

from typing import NamedTuple

import numpy as np

from edge.frontend.fixed import SAMPLE_BITS, bit_length, quantise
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
_VALUES_IN_CACHE = 48 << 10


class Spectra(NamedTuple):
    """Block floating point: the spectrum is `mantissa * 2 ** exponent`, with samples at +-1."""

    mantissa: np.ndarray  # (frames, channels, bins) complex128, both parts within +-2^23
    exponent: np.ndarray  # (frames,) int32
    power: np.ndarray  # (frames, channels, bins) |mantissa|^2, at most 2^47

    def frames(self, start: int, stop: int) -> "Spectra":
        return Spectra(self.mantissa[start:stop], self.exponent[start:stop], self.power[start:stop])


class Stft:
    """Frame i covers samples [i * hop, i * hop + fft). Frames come out `batch_frames` at a time."""

    def __init__(self, settings: FrontEndSettings, channels: int, batch_frames: int = 1) -> None:
        self._size, self._hop = settings.fft_samples, settings.hop_samples
        self._channels, self._batch_frames = channels, batch_frames
        self._first = _first_stage_tables(self._size)
        self._second, self._order = _second_stage_tables(self._size)
        self._frames_in_cache = max(1, _VALUES_IN_CACHE // (self._size * channels))
        # Reused, because fresh arrays of this size cost more in page faults than in arithmetic.
        values = self._frames_in_cache * channels * self._size // ROWS
        self._scratch = [np.empty(values * rows) for rows in (ROWS, 2 * _RESIDUES, 2 * _RESIDUES)]
        self.reset()

    def reset(self) -> None:
        self._pending = np.zeros((self._channels, 0))

    def process(self, samples: np.ndarray) -> Spectra | None:
        """Q23 (channels, samples) to the frames that they complete, if any."""
        pending = np.concatenate([self._pending, samples], axis=1)
        frames = max(0, (pending.shape[1] - self._size) // self._hop + 1)
        frames -= frames % self._batch_frames
        self._pending = pending[:, frames * self._hop :]
        if not frames:
            return None
        pending, shape = np.ascontiguousarray(pending), (frames, self._channels, len(self._order))
        spectra = Spectra(np.empty(shape, complex), np.empty(frames, np.int32), np.empty(shape))
        # A quiet frame is shifted up to full scale, so that rounding costs it little.
        peaks = np.maximum.reduce(np.abs(pending))
        by_frame = np.ndarray((frames, self._size), buffer=peaks, strides=(8 * self._hop, 8))
        spectra.exponent[:] = np.minimum(bit_length(by_frame.max(axis=1)) - SAMPLE_BITS, 0)
        for start in range(0, frames, self._frames_in_cache):
            self._transform(pending, start, spectra.frames(start, start + self._frames_in_cache))
        return spectra

    def _transform(self, samples: np.ndarray, first_frame: int, out: Spectra) -> None:
        frames, columns = len(out.exponent), self._size // ROWS
        count = frames * self._channels
        folded, partial, unordered = (
            each[: len(each) // self._frames_in_cache * frames] for each in self._scratch
        )
        folded.reshape(columns, frames, self._channels, ROWS)[:] = np.ndarray(
            (columns, frames, self._channels, ROWS),
            buffer=samples,
            offset=8 * self._hop * first_frame,
            strides=(8, 8 * self._hop, samples.strides[0], 8 * columns),
        )
        by_column = folded.reshape(columns, count, ROWS).transpose(0, 2, 1)
        np.matmul(self._first, by_column, out=partial.reshape(columns, -1, count))
        by_frame = partial.reshape(-1, count)
        by_frame *= np.ldexp(1.0, -out.exponent).repeat(self._channels)
        np.rint(partial, out=partial)
        by_residue = partial.reshape(2 * columns, _RESIDUES, count).transpose(1, 2, 0)
        np.matmul(
            by_residue, self._second, out=unordered.reshape(count, _RESIDUES, -1).transpose(1, 0, 2)
        )
        mantissa = out.mantissa.reshape(count, -1)
        unordered.view(complex).reshape(count, -1).take(self._order, 1, mantissa, "clip")

        parts = mantissa.view(float).reshape(frames, -1)
        shift = _peak_bits(out.mantissa.view(float)) - MANTISSA_BITS
        parts *= np.ldexp(1.0, -shift)[:, None]
        np.rint(parts, out=parts)
        squares = np.square(parts.ravel(), out=partial[: parts.size])
        np.add(squares[::2], squares[1::2], out=out.power.ravel())
        out.exponent[:] += shift - (SAMPLE_BITS + GUARD_BITS + SECOND_TABLE_BITS)


def _peak_bits(parts: np.ndarray) -> np.ndarray:
    """Of each frame in (frames, channels, 2 * bins). A DC offset is first cut down, in place."""
    low = parts[..., : 2 * OFFSET_BINS]
    sizes = np.abs(parts)
    peak = sizes.reshape(len(parts), -1).max(axis=1)
    sizes[..., : 2 * OFFSET_BINS] = 0
    most = sizes.reshape(len(parts), -1).max(axis=1) * _MOST_OFFSET
    if (peak > most).any():
        low.clip(-most[:, None, None], most[:, None, None], out=low)
    return bit_length(np.minimum(peak, most))


def _first_stage_tables(size: int) -> np.ndarray:
    """(n2, real then imaginary k1, n1), with the shift to the guard bits divided out."""
    window = np.sin(np.pi * np.arange(size) / size) ** 2
    angle = -2 * np.pi * np.outer(np.arange(_RESIDUES), np.arange(ROWS)) / ROWS
    tables = np.vstack([np.cos(angle), np.sin(angle)]) * window.reshape(ROWS, -1).T[:, None]
    return np.ascontiguousarray(
        quantise(tables, FIRST_TABLE_BITS) * 2.0 ** (GUARD_BITS - FIRST_TABLE_BITS)
    )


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
