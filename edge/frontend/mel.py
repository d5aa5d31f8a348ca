"""Log-mel spectra in Q16 decibels, on Slaney's scale and with his equal-area bands."""

import numpy as np

from edge.frontend.fixed import bit_length, quantise
from edge.frontend.settings import FrontEndSettings

DB_BITS = 16
POWER_BITS = 33
WEIGHT_BITS = 19  # A band's weights sum to about 2^19, so its energy stays below 2^53.
MASK_BITS = 8
LOG_TABLE_BITS = 10
DB_PER_OCTAVE = quantise(10 * np.log10(np.float64(2)), DB_BITS)
_LINEAR_HZ_PER_MEL, _BREAK_MEL, _LOG_PER_MEL = 200 / 3, 15.0, np.log(6.4) / 27


def mel_filters(settings: FrontEndSettings) -> np.ndarray:
    """(bins, bands) triangles in floating point, before quantisation."""
    nyquist_hz = settings.sample_rate_hz / 2
    top_mel = _BREAK_MEL + np.log(nyquist_hz / 1000) / _LOG_PER_MEL
    mels = np.linspace(settings.lowest_hz / _LINEAR_HZ_PER_MEL, top_mel, settings.mel_bands + 2)
    edges = np.where(
        mels < _BREAK_MEL,
        mels * _LINEAR_HZ_PER_MEL,
        1000 * np.exp((mels - _BREAK_MEL) * _LOG_PER_MEL),
    )
    hz = np.linspace(0, nyquist_hz, settings.bins)[:, None]
    low, centre, high = edges[:-2], edges[1:-1], edges[2:]
    triangles = np.minimum((hz - low) / (centre - low), (high - hz) / (high - centre))
    return triangles.clip(0) * 2 / (high - low)


def band_weights(filters: np.ndarray) -> np.ndarray:
    """Q19 weights that average each band's bins."""
    return quantise(filters / np.maximum(filters.sum(axis=0), 1e-30), WEIGHT_BITS)


class LogMel:
    def __init__(self, settings: FrontEndSettings, channels_summed: int = 1) -> None:
        """With `channels_summed`, the input is a sum of channels and the output their mean."""
        filters = mel_filters(settings)
        # Leaving out the unused lowest bins keeps a DC offset from setting the exponent.
        self._first_bin = int(filters.any(axis=1).argmax())
        self._weights = band_weights(filters)[self._first_bin :]
        gain = np.maximum(filters.sum(axis=0), 1e-30) / channels_summed / 2**WEIGHT_BITS
        self._band_gain_db = quantise(10 * np.log10(gain), DB_BITS)
        steps = 2 << LOG_TABLE_BITS
        self._log_table = quantise(10 * np.log10((np.arange(steps) + 0.5) / steps), DB_BITS)
        self._log_table[0] = -(2.0**30)  # Only an energy of zero lands here.
        self._floor = settings.floor_db * 2.0**DB_BITS

    def __call__(
        self, power: np.ndarray, exponent: np.ndarray, mask: np.ndarray | None = None
    ) -> np.ndarray:
        """(frames, planes, bins) powers below 2^53 to (frames, planes, bands).

        `exponent` is that of the spectra. A Q8 `mask`, (frames, planes, bins), scales each bin.
        """
        power = power[..., self._first_bin :]
        shift = bit_length(power.max(axis=-1, keepdims=True)) - POWER_BITS
        power = np.floor(power * np.ldexp(1.0, -shift))
        if mask is not None:
            power = np.floor(power * (mask[..., self._first_bin :] * 2.0**-MASK_BITS))
        energy = power.reshape(-1, power.shape[-1]) @ self._weights
        fraction, octaves = np.frexp(energy.reshape(*power.shape[:-1], -1))
        decibels = self._log_table.take((fraction * len(self._log_table)).astype(np.intp))
        decibels += (octaves + (shift + 2 * exponent[:, None, None])) * DB_PER_OCTAVE
        decibels += self._band_gain_db
        return np.maximum(decibels, self._floor, out=decibels)
