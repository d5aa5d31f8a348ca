"""The magnitude and phase of each bin."""

import numpy as np

from edge.frontend.fixed import quantise
from edge.frontend.stft import Spectra

PHASE_BITS = 13
TANGENT_BITS = 10
_ARCTANGENTS = quantise(np.arctan(np.linspace(0, 1, (1 << TANGENT_BITS) + 1)), PHASE_BITS)
_QUARTER_TURN = 2 * _ARCTANGENTS[-1]


def magnitude(spectra: Spectra) -> np.ndarray:
    """In the units of the mantissas."""
    return np.floor(np.sqrt(spectra.power))


def phase(spectra: Spectra) -> np.ndarray:
    """Q13 radians from a table of the first octant, since arctan2 differs between libraries."""
    real, imaginary = spectra.mantissa.real, spectra.mantissa.imag
    across, up = np.abs(real), np.abs(imaginary)
    tangent = np.minimum(across, up) * 2.0**TANGENT_BITS / np.maximum(np.maximum(across, up), 1)
    angle = _ARCTANGENTS.take(np.rint(tangent).astype(np.intp))
    angle = np.where(up > across, _QUARTER_TURN - angle, angle)
    angle = np.where(real < 0, 2 * _QUARTER_TURN - angle, angle)
    return np.where(imaginary < 0, -angle, angle)
