"""The short-time Fourier transform of a stream."""

from typing import Any, NamedTuple

import numpy as np

from edge.frontend.dft import Dft, scratch_for
from edge.frontend.settings import FrontEndSettings

_VALUES_IN_CACHE = 48 << 10  # More makes fewer numpy calls, and spills out of the cache.


class Spectra(NamedTuple):
    """Block floating point: the spectrum is `mantissa * 2 ** exponent`, with samples at +-1."""

    mantissa: np.ndarray  # (frames, channels, bins) complex128, both parts within +-2^23
    exponent: np.ndarray  # (frames,) int32
    power: np.ndarray  # (frames, channels, bins) |mantissa|^2, at most 2^47

    def frames(self, start: int, stop: int) -> "Spectra":
        if not start and stop >= len(self.exponent):
            return self
        return Spectra(self.mantissa[start:stop], self.exponent[start:stop], self.power[start:stop])


class Stft:
    """Frame i covers samples [i * hop, i * hop + fft). Frames come out `batch_frames` at a time."""

    def __init__(self, settings: FrontEndSettings, channels: int, batch_frames: int = 1) -> None:
        self._size, self._hop = settings.fft_samples, settings.hop_samples
        self._channels, self._batch_frames, self._bins = channels, batch_frames, settings.bins
        self._most_frames = max(batch_frames, _VALUES_IN_CACHE // (self._size * channels))
        self._settings, self._scratch = settings, scratch_for(settings, channels, self._most_frames)
        self._dfts: dict[int, Dft] = {}
        self.reset()

    def __getstate__(self) -> dict[str, Any]:
        """For a loader's workers. In a copy, views of the scratch would be arrays of their own."""
        return vars(self) | {"_dfts": {}}

    def reset(self) -> None:
        self._pending = np.zeros((self._channels, 0))

    @property
    def missing_samples(self) -> int:
        """Until the next batch is complete."""
        return self._size + (self._batch_frames - 1) * self._hop - self._pending.shape[1]

    def process(self, samples: np.ndarray) -> Spectra | None:
        """Q23 (channels, samples) to the frames that they complete, if any."""
        pending = np.concatenate([self._pending, samples], axis=1)
        frames = max(0, (pending.shape[1] - self._size) // self._hop + 1)
        frames -= frames % self._batch_frames
        self._pending = pending[:, frames * self._hop :]
        if not frames:
            return None
        pending, shape = np.ascontiguousarray(pending), (frames, self._channels, self._bins)
        mantissa, power, exponents = np.empty(shape, complex), np.empty(shape), []
        for start in range(0, frames, self._most_frames):
            stop = min(frames, start + self._most_frames)
            exponents += self._dft(stop - start)(
                pending, start * self._hop, mantissa[start:stop], power[start:stop]
            )
        return Spectra(mantissa, np.array(exponents, np.int32), power)

    def _dft(self, frames: int) -> Dft:
        if frames not in self._dfts:
            self._dfts[frames] = Dft(self._settings, self._channels, frames, self._scratch)
        return self._dfts[frames]
