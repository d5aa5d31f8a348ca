"""Steer the front end's phasors at some directions, and say how well each bin fits them."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from edge.frontend.gcc import CROSS_BITS, microphone_pairs, phasors
from edge.frontend.settings import FrontEndSettings
from edge.frontend.stft import Spectra
from edge.localize.ambisonics import VIRTUAL_HZ, IntensityPhasors
from firmware_config.geometry import Geometry

_LOWEST_HZ = 120.0  # Lower bins tell no direction on most arrays, and hold much rumble.
_LOWEST_AUDIBLE_HZ = 55.0  # Lower ones hold the leak of a DC offset.
_HIGHEST_SHARE = 0.95  # Of the Nyquist frequency, above which converters alias.
_MISMATCH = 0.1  # Loss of coherence that real microphones show even on direct sound.


class Steered(NamedTuple):
    phasors: np.ndarray  # (directions, frames, microphones, bins), turned into phase
    summed: np.ndarray  # (directions, frames, bins)
    coherence: np.ndarray  # (directions, frames, bins), up to 1 for a bin that fits


class Beam:
    def __init__(
        self, geometry: Geometry, settings: FrontEndSettings, source_rate_hz: float = np.inf
    ) -> None:
        self._geometry = geometry
        self.microphones = len(geometry.positions_m)
        hz = np.linspace(0, settings.sample_rate_hz / 2, settings.bins, dtype=np.float32)
        top_hz = _HIGHEST_SHARE * min(settings.sample_rate_hz, source_rate_hz) / 2
        self.band = ((hz >= _LOWEST_HZ) & (hz <= top_hz)).astype(np.float32)
        self.audible = ((hz >= _LOWEST_AUDIBLE_HZ) & (hz <= top_hz)).astype(np.float32)
        self.to_phasors: Callable[[Spectra], np.ndarray] = phasors
        if geometry.ambisonics:
            self.to_phasors = IntensityPhasors(geometry.ambisonics, geometry.speed_of_sound_m_s)
            hz = np.full_like(hz, VIRTUAL_HZ)
        self.radians_per_s = 2 * np.pi * hz

        spacings_m = geometry.spacings_m[microphone_pairs(self.microphones)]
        # (pairs, bins): the coherence of sound that comes from all sides.
        self.diffuse = np.sinc(2 * np.outer(spacings_m, hz) / geometry.speed_of_sound_m_s)
        chance = np.square(self.diffuse).sum(axis=0) / max(1, len(spacings_m))
        self.chance = chance.astype(np.float32)
        self.contrast = self.band / (1 + _MISMATCH - self.chance)
        self._aimed_at, self._turns = b"", np.empty(0, np.complex64)

    def steer(self, unit: np.ndarray, directions: np.ndarray) -> Steered:
        """Coherence is the mean steered cross-spectrum of all pairs, found from one sum."""
        if (aimed_at := directions.tobytes()) != self._aimed_at:
            arrival_s = self._geometry.arrival_s(directions).astype(np.float32)
            phase = arrival_s[:, None, :, None] * self.radians_per_s
            self._aimed_at, self._turns = aimed_at, np.empty(phase.shape, np.complex64)
            self._turns.real, self._turns.imag = np.cos(phase), np.sin(phase)
        turned = unit * self._turns
        summed, count = np.add.reduce(turned, axis=2), self.microphones
        if count == 1:
            return Steered(turned, summed, np.ones(summed.shape, np.float32))
        coherence = np.square(np.abs(summed))
        coherence *= 2.0**-CROSS_BITS / (count * (count - 1))
        coherence -= 1 / (count - 1)
        return Steered(turned, summed, coherence)

    def fit(self, coherence: np.ndarray) -> np.ndarray:
        """Coherence beyond chance: 0 for echo on average, and near 1 for direct sound."""
        return (coherence - self.chance) * self.contrast
