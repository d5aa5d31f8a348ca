"""A fixed-array network's input. Training makes its features with this same code."""

from collections.abc import Sequence
from itertools import accumulate, pairwise, starmap

import numpy as np

from edge.fixed_array.band_directions import BandDirections
from edge.frontend import polar
from edge.frontend.gcc import GCC_BITS, PHASOR_BITS, GccPhat, cross_spectra, phasors
from edge.frontend.intensity import INTENSITY_BITS, MelIntensity
from edge.frontend.mel import DB_BITS, LogMel
from edge.frontend.settings import FrontEndSettings
from edge.frontend.stft import Spectra
from edge.inference.fixed_array import Input, Standardisation
from firmware_config.geometry import Geometry

AMBISONIC_AXES = {"ambix": [1, 2, 0], "fuma": [0, 1, 2]}  # Of the channels after W.


def channel_slices(inputs: Sequence[Input], microphones: int) -> dict[Input, slice]:
    """Where each input lies among the features' channels."""
    pairs = microphones * (microphones - 1) // 2
    counts = {"gcc_phat": pairs, "intensity": 3, "band_directions": 3}
    counts |= {"phase_difference": 2 * pairs, "cross_spectrum": 2 * pairs}
    edges = accumulate((counts.get(name, microphones) for name in inputs), initial=0)
    return dict(zip(inputs, starmap(slice, pairwise(edges)), strict=True))


class FeatureExtractor:
    def __init__(
        self, settings: FrontEndSettings, inputs: Sequence[Input], geometry: Geometry
    ) -> None:
        self._inputs = inputs
        if "band_directions" in inputs:
            self._band_directions = BandDirections(settings, geometry)
        self._log_mel, self._intensity = LogMel(settings), MelIntensity(settings)
        self._gcc_phat = GccPhat(settings, lags=settings.mel_bands)

    def __call__(self, spectra: Spectra) -> np.ndarray:
        """float32 (channels, frames, bands), with the inputs one after another."""
        parts = [self._input(name, spectra).swapaxes(0, 1) for name in self._inputs]
        return np.concatenate(parts, dtype=np.float32)

    def _input(self, name: Input, spectra: Spectra) -> np.ndarray:
        match name:
            case "log_mel":
                return self._log_mel(spectra.power, spectra.exponent) * 2.0**-DB_BITS
            case "gcc_phat":
                return self._gcc_phat(cross_spectra(phasors(spectra))) * 2.0**-GCC_BITS
            case "intensity":
                return self._intensity(spectra) * 2.0**-INTENSITY_BITS
            case "band_directions":
                return self._band_directions(cross_spectra(phasors(spectra)))
            case "phase":
                return polar.phase(spectra) * 2.0**-polar.PHASE_BITS
            case "phase_difference":
                return _pair_products(phasors(spectra))
            case "cross_spectrum":
                gains = np.sqrt(self._input("compressed_magnitude", spectra)).astype(np.float32)
                return _pair_products(phasors(spectra) * gains)
            case "compressed_magnitude":
                return np.sqrt(np.sqrt(self._input("magnitude", spectra)))
            case "magnitude":
                mantissas = polar.magnitude(spectra)
            case "real":
                mantissas = spectra.mantissa.real
            case "imaginary":
                mantissas = spectra.mantissa.imag
        return mantissas * np.ldexp(1.0, spectra.exponent)[:, None, None]


def _pair_products(bins: np.ndarray) -> np.ndarray:
    """The real parts of all pairs' cross-spectra, then the imaginary ones, from Q11 bins."""
    cross = cross_spectra(bins) * np.float32(4.0**-PHASOR_BITS)
    return np.concatenate([cross.real, cross.imag], axis=1)


class Standardiser:
    """Z-scores, by channel and band."""

    def __init__(self, standardisation: Standardisation) -> None:
        self._mean = np.array(standardisation.mean, np.float32)[:, None]
        self._scale = 1 / np.array(standardisation.deviation, np.float32)[:, None]

    def __call__(self, features: np.ndarray) -> np.ndarray:
        scaled = features - self._mean
        scaled *= self._scale
        return scaled

    def undo(self, standardised: np.ndarray) -> np.ndarray:
        return standardised / self._scale + self._mean
