"""Cheap changes to an example's features, so that it can be used again."""

import numpy as np
import torch
from numpy.random import Generator

from train.clips.examples import Lesson

_TEMPO = 0.25  # The most, as a natural logarithm.
_STRETCH, _SHIFT_BANDS = 0.06, 0.9
_RIPPLE = 0.04
_MOST_DIMMED_BANDS = 8
_BENEATH, _LEAKED = (0.1, 0.5), (0.05, 0.35)  # As shares of the features' range of levels.


def vary(lesson: Lesson, rng: Generator, beside: Lesson | None = None) -> Lesson:
    """Another tempo, with the targets moved to match, and another spectrum.

    `beside` is an example of no class, which is laid faintly under this one.
    """
    steps, tempo = len(lesson.active), np.exp(rng.uniform(-_TEMPO, _TEMPO))
    width, new_steps = lesson.features.shape[1] // steps, max(1, int(steps / tempo))
    frames = (np.arange(new_steps * width) * tempo).astype(int).clip(max=steps * width - 1)
    old_steps = frames[width // 2 :: width] // width
    features = _widened(lesson.features.take(frames, 1))
    if beside:
        _add_rival(features, beside.features, rng)
    return Lesson(
        _vary_spectrum(features, rng),
        lesson.active[old_steps],
        lesson.weights[old_steps],
        np.searchsorted(old_steps, lesson.taught_steps).clip(max=new_steps - 1),
        lesson.embeddings,
    )


def _widened(half: np.ndarray) -> np.ndarray:
    return torch.from_numpy(half).float().numpy()  # Many times faster than numpy's conversion.


def _add_rival(features: np.ndarray, rival: np.ndarray, rng: Generator) -> None:
    """In decibels, a sum is close to the larger part. The track's own bins get less of it."""
    frames = np.arange(features.shape[1]) + rng.integers(rival.shape[1])
    levels = _widened(rival.take(frames, 1, mode="wrap"))
    levels -= rng.uniform(*_BENEATH)
    levels[1] -= rng.uniform(*_LEAKED)
    np.maximum(features, levels, out=features)


def _vary_spectrum(features: np.ndarray, rng: Generator) -> np.ndarray:
    """Pitch, colour and a dimmed stretch of bands, of (2, frames, bands)."""
    bands = features.shape[-1]
    band = np.arange(bands, dtype=np.float32)
    moved = band * (1 + rng.uniform(-_STRETCH, _STRETCH)) + rng.uniform(-1, 1) * _SHIFT_BANDS
    warp = np.maximum(1 - np.abs(band[:, None] - moved.clip(0, bands - 1)), 0)
    varied = (features.reshape(-1, bands) @ warp).reshape(features.shape)
    ripple = np.interp(band, np.linspace(0, bands, 9), rng.normal(0, _RIPPLE, 9))
    varied += ripple.astype(np.float32) * (varied > 0)
    if rng.random() < 0.4:
        low = rng.integers(bands)
        varied[..., low : low + 1 + rng.integers(_MOST_DIMMED_BANDS)] *= rng.uniform(0.3, 0.9)
    return np.maximum(varied, 0, out=varied)
