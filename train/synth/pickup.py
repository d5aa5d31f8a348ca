"""How an array hears a plane wave: in free air, on a rigid sphere, or as ambisonics.

Each channel has an axis, and its response depends only on the angle between wave and axis.
"""

from math import ceil

import numpy as np
from scipy import fft
from scipy.special import eval_legendre, spherical_jn, spherical_yn

from firmware_config.array import Array
from firmware_config.geometry import SPEED_OF_SOUND_M_S

RATE_HZ = 48000
_ANGLES = 721
_RING_TAPS = 24  # To each side of the largest delay.
_PASSBAND = (0.8, 1.0)  # The top of the band fades out, which keeps the filters short.
_X, _Y, _Z = np.eye(3)
_AMBISONIC_AXES = {"ambix": [_X, _Y, _Z, _X], "fuma": [_X, _X, _Y, _Z]}  # W has none.
_W_GAINS = {"ambix": 1.0, "fuma": 0.5**0.5}


def rigid_sphere(cosines: np.ndarray, ka: np.ndarray) -> np.ndarray:
    """Pressure on the surface, (angles, frequencies), against that at the centre in free air."""
    ka = ka.clip(1e-3)
    orders = np.arange(ceil(ka.max()) + 12)[:, None]
    # Orders far above ka add nothing, and their Hankel functions overflow.
    needed = orders <= ka + 12
    kept = np.where(needed, orders, 0)
    slope = spherical_jn(kept, ka, True) - 1j * spherical_yn(kept, ka, True)
    terms = needed * (2 * orders + 1) * 1j ** (orders - 1) / (ka**2 * slope)
    return eval_legendre(orders.T, cosines[:, None]) @ terms


class Pickup:
    def __init__(self, array: Array) -> None:
        positions = np.array(array.positions_m or [[0.0, 0, 0]] * 4)
        if not array.sphere_radius_m:
            positions -= positions.mean(axis=0)
        radii_m = np.linalg.norm(positions, axis=1)
        self.lead_taps = ceil(1.6 * radii_m.max() / SPEED_OF_SOUND_M_S * RATE_HZ) + _RING_TAPS
        self._axes = positions / radii_m[:, None].clip(1e-9)
        cosines = np.cos(np.linspace(0, np.pi, _ANGLES))
        cycles = fft.rfftfreq(4 * self.lead_taps)
        wavenumbers = 2 * np.pi * cycles * RATE_HZ / SPEED_OF_SOUND_M_S
        if array.ambisonics:
            self._axes = np.array(_AMBISONIC_AXES[array.ambisonics])
            gains = np.array([np.full(_ANGLES, _W_GAINS[array.ambisonics]), *[cosines] * 3])
            spectra = gains[..., None] * np.ones(len(cycles))
        elif array.sphere_radius_m:
            surface = rigid_sphere(cosines, wavenumbers * array.sphere_radius_m)
            spectra = np.array([surface] * len(positions))
        else:
            spectra = np.exp(1j * np.outer(radii_m, cosines)[..., None] * wavenumbers)
        fade = np.sin(np.interp(2 * cycles, _PASSBAND, [np.pi / 2, 0])) ** 2
        self._spectra = spectra * fade  # (channels, angles, frequencies)
        filters = np.roll(fft.irfft(self._spectra), self.lead_taps, axis=-1)
        self._filters = filters[..., : 2 * self.lead_taps].astype(np.float32)
        self._mixers = self._diffuse_mixers()

    def filters(self, directions: np.ndarray) -> np.ndarray:
        """(channels, directions, taps). The wave passes the array's centre at `lead_taps`."""
        return self._filters[self._places(directions)]

    def diffuse(self, samples: int, rng: np.random.Generator, pink: bool = False) -> np.ndarray:
        """(channels, samples) of noise from all sides. White noise has unit power in free air."""
        size = fft.next_fast_len(samples, real=True)
        shape = (len(self._axes), size // 2 + 1, 2)
        spectrum = rng.standard_normal(shape, np.float32).view(np.complex64)[..., 0]
        bands = np.array_split(spectrum, 2 * len(self._mixers) - 2, axis=1)
        for index, band in enumerate(bands):
            band[:] = self._mixers[(index + 1) // 2] @ band
        if pink:
            spectrum /= np.sqrt(fft.rfftfreq(size, 1 / RATE_HZ).clip(80)).astype(np.float32)
        noise = spectrum.view(np.float32)[:, :samples]  # In place, as a scene's is large.
        for row, channel in zip(noise, spectrum, strict=True):
            row[:] = fft.irfft(channel, size)[:samples] * (size / 2) ** 0.5
        return noise

    def _places(self, directions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        angles = np.arccos((self._axes @ directions.T).clip(-1, 1))
        steps = np.rint(angles / np.pi * (_ANGLES - 1)).astype(int)
        return np.arange(len(self._axes))[:, None], steps

    def _diffuse_mixers(self) -> np.ndarray:
        """For each frequency, the matrix that gives independent noises a diffuse coherence."""
        directions = np.random.default_rng(0).standard_normal((2000, 3))
        directions /= np.linalg.norm(directions, axis=1, keepdims=True)
        heard = self._spectra[self._places(directions)].transpose(2, 0, 1)
        covariance = heard @ heard.conj().transpose(0, 2, 1) / len(directions)
        own_noise = np.eye(len(self._axes)) * 1e-3
        return np.linalg.cholesky(covariance + own_noise).astype(np.complex64)
