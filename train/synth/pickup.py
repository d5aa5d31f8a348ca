"""How an array hears sound: in free air, on a rigid sphere, or as ambisonics."""

from functools import cached_property
from math import ceil
from typing import NamedTuple

import numpy as np
from scipy import fft
from scipy.special import eval_legendre, spherical_jn, spherical_yn

from firmware_config.array import Array
from firmware_config.geometry import SPEED_OF_SOUND_M_S

RATE_HZ = 48000
_ANGLES = 721
_OVERSAMPLING = 8  # Of the grid on which waves are summed; delays between its points are linear.
_RING_TAPS = 24  # To each side of the largest delay.
_PASSBAND = (0.88, 1.0)  # The top of the band fades out, which keeps the filters short.
_OWN_NOISE = 5e-3  # The share of diffuse sound that each channel has to itself.
_X, _Y, _Z = np.eye(3)
_AMBISONIC_AXES = {"ambix": [_X, _Y, _Z, _X], "fuma": [_X, _X, _Y, _Z]}  # W has none.
_W_GAINS = {"ambix": 1.0, "fuma": 0.5**0.5}


class Waves(NamedTuple):
    """Impulses as they pass the array's centre, with a row for each."""

    origins_m: np.ndarray  # Seen from that centre.
    delays_s: np.ndarray
    gains: np.ndarray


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
    """In free air wave fronts are curved. On a sphere and in ambisonics they are plane, and each
    channel's response depends only on the angle between the wave and that channel's axis.
    """

    def __init__(
        self, array: Array, rate_hz: int = RATE_HZ, speed_of_sound_m_s: float = SPEED_OF_SOUND_M_S
    ) -> None:
        self._array, self.rate_hz, self.speed_of_sound_m_s = array, rate_hz, speed_of_sound_m_s
        self._in_free_air = not (array.sphere_radius_m or array.ambisonics)
        self._positions_m = np.array(array.positions_m or [[0.0, 0, 0]] * 4)
        if self._in_free_air:
            self._positions_m -= self._positions_m.mean(axis=0)
        self.channels = len(self._positions_m)
        radii_m = np.linalg.norm(self._positions_m, axis=1)
        self._axes = self._positions_m / radii_m[:, None].clip(1e-9)
        if array.ambisonics:
            self._axes = np.array(_AMBISONIC_AXES[array.ambisonics])
        self.lead_taps = ceil(1.6 * radii_m.max() / speed_of_sound_m_s * rate_hz) + _RING_TAPS
        self._cycles = fft.rfftfreq(4 * self.lead_taps)
        self._wavenumbers = 2 * np.pi * self._cycles * rate_hz / speed_of_sound_m_s

    def response(self, waves: Waves) -> np.ndarray:
        """(channels, taps). A wave with no delay passes the array's centre at `lead_taps`."""
        taps = ceil(waves.delays_s.max() * self.rate_hz) + 2 * self.lead_taps + 1
        if self._in_free_air:
            return self._curved_response(waves, taps)
        directions = waves.origins_m / np.linalg.norm(waves.origins_m, axis=1, keepdims=True)
        starts = np.rint(waves.delays_s * self.rate_hz).astype(int)
        places = (starts[:, None] + np.arange(2 * self.lead_taps)).ravel()
        filters = self.filters(directions) * waves.gains[:, None]
        return np.array([np.bincount(places, each.ravel(), taps) for each in filters], np.float32)

    def filters(self, directions: np.ndarray) -> np.ndarray:
        """(channels, directions, taps) for plane waves, which pass the centre at `lead_taps`."""
        return self._filters[self._places(directions)]

    def diffuse(self, samples: int, rng: np.random.Generator, pink: bool = False) -> np.ndarray:
        """(channels, samples) of noise from all sides. White noise has unit power in free air."""
        size = fft.next_fast_len(samples, real=True)
        shape = (self.channels, size // 2 + 1, 2)
        spectrum = rng.standard_normal(shape, np.float32).view(np.complex64)[..., 0]
        bands = np.array_split(spectrum, 2 * len(self._mixers) - 2, axis=1)
        for index, band in enumerate(bands):
            band[:] = self._mixers[(index + 1) // 2] @ band
        if pink:
            spectrum /= np.sqrt(fft.rfftfreq(size, 1 / self.rate_hz).clip(80)).astype(np.float32)
        noise = spectrum.view(np.float32)[:, :samples]  # In place, as a scene's is large.
        for row, channel in zip(noise, spectrum, strict=True):
            row[:] = fft.irfft(channel, size)[:samples] * (size / 2) ** 0.5
        return noise

    def _curved_response(self, waves: Waves, taps: int) -> np.ndarray:
        size = fft.next_fast_len(taps, real=True)
        fine = np.empty((self.channels, size * _OVERSAMPLING), np.float32)
        squares = np.einsum("ij,ij->i", waves.origins_m, waves.origins_m)
        centre_m = np.sqrt(squares)
        for row, position_m in zip(fine, self._positions_m, strict=True):
            path_m = np.sqrt(squares - 2 * waves.origins_m @ position_m + position_m @ position_m)
            delays_s = waves.delays_s + (path_m - centre_m) / self.speed_of_sound_m_s
            when = (delays_s * self.rate_hz + self.lead_taps) * _OVERSAMPLING
            whole, heights = when.astype(int), waves.gains * centre_m / path_m
            late = heights * (when - whole)
            row[:] = np.bincount(whole, heights - late, len(row))
            row += np.bincount(whole + 1, late, len(row))
        spectrum = fft.rfft(fine)[:, : size // 2 + 1]
        spectrum *= _fade(fft.rfftfreq(size))
        return fft.irfft(spectrum, size)[:, :taps]

    def _places(self, directions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        angles = np.arccos((self._axes @ directions.T).clip(-1, 1))
        steps = np.rint(angles / np.pi * (_ANGLES - 1)).astype(int)
        return np.arange(self.channels)[:, None], steps

    @cached_property
    def _spectra(self) -> np.ndarray:
        """(channels, angles, frequencies)."""
        array, cosines = self._array, np.cos(np.linspace(0, np.pi, _ANGLES))
        if array.ambisonics:
            gains = np.array([np.full(_ANGLES, _W_GAINS[array.ambisonics]), *[cosines] * 3])
            spectra = gains[..., None]
        elif array.sphere_radius_m:
            surface = rigid_sphere(cosines, self._wavenumbers * array.sphere_radius_m)
            spectra = np.array([surface] * self.channels)
        else:
            radii_m = np.linalg.norm(self._positions_m, axis=1)
            spectra = np.exp(1j * np.outer(radii_m, cosines)[..., None] * self._wavenumbers)
        return spectra * _fade(self._cycles)

    @cached_property
    def _filters(self) -> np.ndarray:
        filters = np.roll(fft.irfft(self._spectra), self.lead_taps, axis=-1)
        return filters[..., : 2 * self.lead_taps].astype(np.float32)

    @cached_property
    def _mixers(self) -> np.ndarray:
        """For each frequency, the matrix that gives independent noises a diffuse coherence."""
        if self._in_free_air:
            spacings_m = np.linalg.norm(self._positions_m[:, None] - self._positions_m, axis=-1)
            covariance = np.sinc(self._wavenumbers[:, None, None] * spacings_m / np.pi)
        else:
            directions = random_directions(np.random.default_rng(0), 2000)
            heard = self._spectra[self._places(directions)].transpose(2, 0, 1)
            covariance = heard @ heard.conj().transpose(0, 2, 1) / len(directions)
        covariance += np.eye(self.channels) * _OWN_NOISE
        return np.linalg.cholesky(covariance).astype(np.complex64)


def random_directions(rng: np.random.Generator, count: int) -> np.ndarray:
    vectors = rng.standard_normal((count, 3))
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def _fade(cycles: np.ndarray) -> np.ndarray:
    return np.sin(np.interp(2 * cycles, _PASSBAND, [np.pi / 2, 0])) ** 2
