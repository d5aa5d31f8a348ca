"""An fixed-array network's input. Training makes its features with this same code."""

from collections.abc import Sequence

import numpy as np

from edge.frontend import polar
from edge.frontend.gcc import GCC_BITS, GccPhat, cross_spectra, phasors
from edge.frontend.intensity import INTENSITY_BITS, MelIntensity
from edge.frontend.mel import DB_BITS, LogMel
from edge.frontend.settings import FrontEndSettings
from edge.frontend.stft import Spectra
from edge.inference.fixed_array import Input, Standardisation


class FeatureExtractor:
    def __init__(self, settings: FrontEndSettings, inputs: Sequence[Input]) -> None:
        self._inputs = inputs
        self._log_mel, self._intensity = LogMel(settings), MelIntensity(settings)
        self._gcc_phat = GccPhat(settings, lags=settings.mel_bands)

    def __call__(self, spectra: Spectra) -> np.ndarray:
        """float32 (planes, frames, bands), with the inputs one after another."""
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
            case "phase":
                return polar.phase(spectra) * 2.0**-polar.PHASE_BITS
            case "magnitude":
                mantissas = polar.magnitude(spectra)
            case "real":
                mantissas = spectra.mantissa.real
            case "imaginary":
                mantissas = spectra.mantissa.imag
        return mantissas * np.ldexp(1.0, spectra.exponent)[:, None, None]


class Standardiser:
    """Z-scores, by plane and band."""

    def __init__(self, standardisation: Standardisation) -> None:
        self._mean = np.array(standardisation.mean, np.float32)[:, None]
        self._scale = 1 / np.array(standardisation.deviation, np.float32)[:, None]

    def __call__(self, planes: np.ndarray) -> np.ndarray:
        scaled = planes - self._mean
        scaled *= self._scale
        return scaled
