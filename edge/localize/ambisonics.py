"""First-order ambisonics, by intensity.

Each bin's intensity vector points at its source. That direction is turned into the phasors that a
small tetrahedron would have measured, so SRP-PHAT and the tracker need no second form. All bins
use one frequency for this, because intensity is as sharp in the bass as in the treble.
"""

import numpy as np

from edge.frontend.gcc import PHASOR_BITS
from edge.frontend.stft import Spectra
from firmware_config.geometry import VIRTUAL_POSITIONS_M

VIRTUAL_HZ = 1700.0  # Higher sharpens the virtual beam, and raises its side lobes.
_XYZ_CHANNELS = {"ambix": [3, 1, 2], "fuma": [1, 2, 3]}  # W comes first in both.


class IntensityPhasors:
    def __init__(self, convention: str, speed_of_sound_m_s: float) -> None:
        self._xyz = _XYZ_CHANNELS[convention]
        radians = VIRTUAL_POSITIONS_M * (2 * np.pi * VIRTUAL_HZ / speed_of_sound_m_s)
        self._radians = radians.astype(np.float32)

    def __call__(self, spectra: Spectra) -> np.ndarray:
        """Only the vector's direction is used, so the gain of W does not matter."""
        bins = spectra.mantissa
        intensity = (bins[:, self._xyz] * bins[:, :1].conj()).real.astype(np.float32)
        length = np.sqrt(np.square(intensity).sum(axis=1, keepdims=True))
        phase = self._radians @ (intensity / (length + 1))
        return (np.cos(phase) + 1j * np.sin(phase)) * ((length > 0) * np.float32(2**PHASOR_BITS))
