"""Spatial whitening: mix the channels so that sound from all sides is uncorrelated between them.

Close microphones hear nearly the same in the bass, from wherever it comes. Whitening magnifies
the differences, so that directions can be told apart there too.
"""

import numpy as np

from edge.frontend.settings import BLOCK_FRAMES, FrontEndSettings
from edge.frontend.stft import Spectra
from firmware_config.geometry import Geometry

_MOST_MICROPHONES = 8  # More would add little, and the cost grows with the cube.
_MISMATCH = 0.01  # Less is sharper in the bass, but needs better matched microphones.
# Each channel's gain for (1, x, y, z).
_AMBISONIC_PATTERNS = {"ambix": np.eye(4)[[0, 2, 3, 1]], "fuma": np.diag([0.5**0.5, 1, 1, 1])}


class Whitening:
    def __init__(self, geometry: Geometry, settings: FrontEndSettings) -> None:
        self._geometry, count = geometry, len(geometry.positions_m)
        self._used = np.linspace(0, count - 1, min(count, _MOST_MICROPHONES)).round().astype(int)
        self._hz = np.arange(settings.bins) * settings.bin_hz
        if geometry.ambisonics:
            pattern = _AMBISONIC_PATTERNS[geometry.ambisonics]
            diffuse = np.tile(pattern * [3, 1, 1, 1] @ pattern.T / 3, (settings.bins, 1, 1))
        else:
            spacings_s = (
                geometry.spacings_m[self._used][:, self._used] / geometry.speed_of_sound_m_s
            )
            diffuse = np.sinc(2 * self._hz[:, None, None] * spacings_s)
        self._colour = np.linalg.cholesky(diffuse + _MISMATCH * np.eye(len(self._used)))
        self._whiten = np.linalg.inv(self._colour)
        # Real and imaginary parts are mixed alike, which in this layout is one fast product.
        self._by_part = np.ascontiguousarray(self._whiten.transpose(1, 2, 0).repeat(2, 2), "f")

    def __call__(self, spectra: Spectra) -> np.ndarray:
        """complex64 (frames, channels, bins), with samples at +-1."""
        parts = spectra.mantissa.view(float).astype(np.float32).take(self._used, 1)
        parts = np.ldexp(parts, spectra.exponent[:, None, None], out=parts)
        whitened = np.empty_like(parts)
        for start in range(0, len(parts), BLOCK_FRAMES):  # So that the products stay in cache.
            block = slice(start, start + BLOCK_FRAMES)
            np.add.reduce(self._by_part * parts[block, None], 2, out=whitened[block])
        return whitened.view(np.complex64)

    def steer(self, direction: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A plane wave as whitened, at unit length, and the delay-and-sum beam at it.

        Both are complex64 (bins, channels), for whitened spectra.
        """
        if self._geometry.ambisonics:
            gains = _AMBISONIC_PATTERNS[self._geometry.ambisonics] @ [1, *direction]
            wave = np.tile(gains, (len(self._hz), 1))
        else:
            arrival_s = self._geometry.arrival_s(direction)[self._used]
            wave = np.exp(-2j * np.pi * np.outer(self._hz, arrival_s))
        whitened = np.einsum("fij,fj->fi", self._whiten, wave)
        whitened /= np.linalg.norm(whitened, axis=1, keepdims=True)
        beam = np.einsum("fji,fj->fi", self._colour, wave) / np.vdot(wave[0], wave[0]).real
        return whitened.astype(np.complex64), beam.astype(np.complex64)
