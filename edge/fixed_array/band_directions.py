"""The direction of each mel band, by SRP-PHAT. It is to microphones what intensity is to FOA.

GCC-PHAT sums all bands, so the louder of two sounds hides the other. Here each keeps its own bands,
in line with the log-mel spectrum that names it. The sums are of whole numbers, and so are exact.
"""

import numpy as np

from edge.frontend.gcc import CROSS_BITS, microphone_pairs
from edge.frontend.mel import WEIGHT_BITS, band_weights, mel_filters
from edge.frontend.settings import FrontEndSettings
from firmware_config.geometry import Geometry

_DIRECTIONS = 800  # 7 degrees apart on a sphere. More are more exact, and cost more.
_BITS = 7  # Of each factor of a response, so that float32 holds the sum for 16 microphones.
_BANDS = 3  # That are steered together. More confuse fewer directions, and mix more sounds.


class BandDirections:
    def __init__(self, settings: FrontEndSettings, geometry: Geometry) -> None:
        directions = _spiral(geometry)
        self._directions = directions.astype(np.float32)
        self._weights = band_weights(mel_filters(settings)).T
        earlier, later = microphone_pairs(len(geometry.positions_m))
        arrival_s = geometry.arrival_s(directions).T
        hz = np.linspace(0, settings.sample_rate_hz / 2, settings.bins)
        turns = (np.multiply.outer(s, hz) for s in arrival_s[later] - arrival_s[earlier])
        ideal = np.concatenate([self._in_bands(np.exp(-2j * np.pi * t)[:, None]) for t in turns], 2)
        ideal = _with_neighbours(ideal)
        ideal *= 2**_BITS / np.linalg.norm(ideal, axis=2, keepdims=True).clip(1)
        self._steering = np.rint(ideal).astype(np.float32).swapaxes(1, 2).copy()
        self._scale = np.float32(4.0**-_BITS / np.sqrt(_BANDS * len(later)))

    def __call__(self, cross: np.ndarray) -> np.ndarray:
        """Q22 (frames, pairs, bins) cross-spectra to (frames, 3, bands) x, y and z.

        A vector's length is up to 1, for a band that holds one plane wave and nothing else.
        """
        heard = np.rint(self._in_bands(cross) * 2.0 ** (_BITS - CROSS_BITS - WEIGHT_BITS))
        responses = _with_neighbours(heard.astype(np.float32)) @ self._steering
        best = responses.argmax(axis=2)
        vectors = self._directions[best] * np.take_along_axis(responses, best[..., None], axis=2)
        return vectors.transpose(1, 2, 0) * self._scale

    def _in_bands(self, cross: np.ndarray) -> np.ndarray:
        """(n, pairs, bins) to (bands, n, 2 * pairs) real and imaginary parts."""
        parts = np.stack([cross.real, cross.imag], axis=2, dtype=float)
        summed = self._weights @ parts.reshape(-1, cross.shape[2]).T
        return summed.reshape(len(summed), len(cross), -1)


def _with_neighbours(bands: np.ndarray) -> np.ndarray:
    padded = np.pad(bands, ((_BANDS // 2,) * 2, (0, 0), (0, 0)))
    return np.concatenate([padded[n : n + len(bands)] for n in range(_BANDS)], axis=2)


def _spiral(geometry: Geometry) -> np.ndarray:
    heights = 1 - (2 * np.arange(_DIRECTIONS) + 1) / _DIRECTIONS
    level = np.sqrt(1 - heights**2) * np.exp(1j * np.pi * (3 - 5**0.5) * np.arange(_DIRECTIONS))
    seen = np.stack([level.real, level.imag, heights], axis=1) @ geometry.axes.T
    return np.array([geometry.direction_from(each) for each in seen])
