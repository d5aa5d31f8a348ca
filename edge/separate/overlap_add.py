"""The inverse of the front end's STFT, for one channel of a stream."""

import numpy as np

from edge.frontend.settings import FrontEndSettings

_LEAST_COVER = 0.1  # Where frames hardly overlap, their edges fade instead of being magnified.


class OverlapAdd:
    def __init__(self, settings: FrontEndSettings) -> None:
        size, self._hop = settings.fft_samples, settings.hop_samples
        hann, phase = np.sin(np.pi * np.arange(size) / size) ** 2, np.arange(size) % self._hop
        cover = np.bincount(phase, hann**2)[phase]
        self._window = (hann / np.maximum(cover, _LEAST_COVER)).astype(np.float32)
        self._tail = np.zeros(size - self._hop, np.float32)
        self._incomplete = len(self._tail)  # The first samples lack the frames before them.

    def __call__(self, spectrum: np.ndarray) -> np.ndarray:
        """(frames, bins) to the float32 samples before the start of the next frame."""
        frames, done = np.fft.irfft(spectrum) * self._window, len(spectrum) * self._hop
        samples = np.zeros(done + len(self._tail), np.float32)
        samples[: len(self._tail)] = self._tail
        for number, frame in enumerate(frames):
            samples[number * self._hop :][: len(frame)] += frame
        first, self._tail = self._incomplete, samples[done:]
        self._incomplete = max(0, first - done)
        return samples[first:done]
