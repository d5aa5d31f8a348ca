"""Ambisonic intensity: Re(conj(W) x channel) at unit length in each bin, averaged in mel bands."""

import numpy as np

from edge.frontend.fixed import bit_length
from edge.frontend.mel import WEIGHT_BITS, band_weights, mel_filters
from edge.frontend.settings import FrontEndSettings
from edge.frontend.stft import Spectra

UNIT_BITS = 11
INTENSITY_BITS = UNIT_BITS + WEIGHT_BITS
_NARROW_BITS = 20  # Each bin's vector is scaled to this, so that its squares are exact.


class MelIntensity:
    def __init__(self, settings: FrontEndSettings) -> None:
        self._weights = band_weights(mel_filters(settings))

    def __call__(self, spectra: Spectra) -> np.ndarray:
        """Q30 (frames, 3, bands), in the order of the channels after W. Silence gives zeros."""
        bins = spectra.mantissa
        vectors = (bins[:, 1:] * bins[:, :1].conj()).real
        shift = _NARROW_BITS - bit_length(np.abs(vectors).max(axis=1, keepdims=True))
        vectors = np.rint(vectors * np.ldexp(1.0, shift))
        length = np.floor(np.sqrt(np.square(vectors).sum(axis=1, keepdims=True)))
        unit = np.rint(vectors * 2.0**UNIT_BITS / np.maximum(length, 1))
        return (unit.reshape(-1, unit.shape[-1]) @ self._weights).reshape(len(bins), 3, -1)
