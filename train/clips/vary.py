"""Cheap changes to an example's features, (2, frames, bands), so that it can be used again."""

import numpy as np
from numpy.random import Generator

_TEMPO = 0.3  # The most, as a natural logarithm.
_STRETCH, _SHIFT_BANDS = 0.06, 0.9
_RIPPLE = 0.04
_MOST_DIMMED_BANDS = 8


def vary_features(features: np.ndarray, rng: Generator) -> np.ndarray:
    """Tempo, pitch, colour and a dimmed stretch of bands."""
    _, frames, bands = features.shape
    times = np.arange(0, frames, np.exp(rng.uniform(-_TEMPO, _TEMPO))).astype(int)
    band = np.arange(bands, dtype=np.float32)
    moved = band * (1 + rng.uniform(-_STRETCH, _STRETCH)) + rng.uniform(-1, 1) * _SHIFT_BANDS
    warp = np.maximum(1 - np.abs(band[:, None] - moved.clip(0, bands - 1)), 0)
    varied = features.take(times, 1, mode="clip").astype(np.float32) @ warp
    ripple = np.interp(band, np.linspace(0, bands, 9), rng.normal(0, _RIPPLE, 9))
    varied += ripple.astype(np.float32) * (varied > 0)
    if rng.random() < 0.4:
        low = rng.integers(bands)
        varied[..., low : low + 1 + rng.integers(_MOST_DIMMED_BANDS)] *= rng.uniform(0.3, 0.9)
    return np.maximum(varied, 0, out=varied)
