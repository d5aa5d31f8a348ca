"""Vary a clip as other sources and other recorders would."""

import numpy as np
from numpy.random import Generator
from scipy import fft

from train.clips.clip import Clip

_FADE_SAMPLES = 96


def excerpt(clip: Clip, rng: Generator, longest: int) -> np.ndarray:
    """One or more of the clip's stretches of sound, sometimes entered or left in the middle."""
    first = 0 if rng.random() < 0.3 else int(rng.integers(len(clip.starts)))
    last = first if rng.random() < 0.5 else int(rng.integers(first, len(clip.starts)))
    start, stop = int(clip.starts[first]), int(clip.stops[last])
    if stop - start > longest // 2 and rng.random() < 0.45:
        start += int(rng.integers(stop - start - longest // 3))
    if rng.random() < 0.3:
        longest = int(longest * rng.uniform(0.3, 1))
    stop = min(stop + int(rng.integers(longest // 12)), start + longest)
    sound = clip.samples[start:stop].copy()
    fade = np.linspace(0, 1, min(_FADE_SAMPLES, len(sound)), dtype=np.float32)
    sound[: len(fade) // 4] *= fade[: len(fade) // 4] * 4
    sound[-len(fade) :] *= fade[::-1]
    return sound


def degrade(sound: np.ndarray, rng: Generator) -> np.ndarray:
    """Every class gets overload and 8-bit hiss at times, so that neither can give one away."""
    peak = np.abs(sound).max() + 1e-9
    if rng.random() < 0.15:
        sound = np.tanh(sound / peak * rng.uniform(1, 6)) * peak
    if rng.random() < 0.25:
        step = peak / rng.uniform(20, 128)
        sound = np.rint(sound / step) * step
    return sound


def smooth_curve(rng: Generator, hz: np.ndarray, spread_db: float, slope_db: float) -> np.ndarray:
    """Random amplitude gains, smooth over octaves, with `slope_db` per octave."""
    knots = int(rng.integers(4, 16))
    octaves = np.linspace(-4.3, 3, knots)
    gains_db = rng.normal(0, spread_db, knots) + slope_db * octaves
    return np.interp(hz, 1000 * 2**octaves, 10 ** (gains_db / 20)).astype(np.float32)


def colouring(rng: Generator, hz: np.ndarray) -> np.ndarray:
    """A random equaliser, sometimes with the bass or the treble missing."""
    gains = smooth_curve(rng, hz, rng.uniform(0, 6), rng.normal(0, 1.5))
    if rng.random() < 0.25:
        gains *= np.minimum(hz / rng.uniform(60, 400), 1) ** 2
    if rng.random() < 0.12:
        gains *= np.interp(hz / rng.uniform(3400, 7500), [0.9, 1.05], [1, 0.003])
    return gains


def spectrum_at_speed(sound: np.ndarray, speed: float, size: int) -> np.ndarray:
    """The `size`-point spectrum of the sound when played `speed` times as fast."""
    spectrum = fft.rfft(sound, fft.next_fast_len(round(size * speed), real=True))[: size // 2 + 1]
    return np.pad(spectrum, (0, size // 2 + 1 - len(spectrum)))


def vary_features(features: np.ndarray, rng: Generator) -> np.ndarray:
    """Cheap changes to (planes, frames, bands): tempo, pitch, colour and a dimmed band."""
    tempo = np.exp(rng.uniform(-0.22, 0.22))
    frames = np.arange(0, features.shape[1], tempo).astype(int).clip(max=features.shape[1] - 1)
    bands = features.shape[2]
    shifted = (np.arange(bands) * rng.uniform(0.96, 1.04)).round().astype(int).clip(max=bands - 1)
    varied = features[:, frames][..., shifted].astype(np.float32)
    ripple = np.interp(np.arange(bands), np.linspace(0, bands, 9), rng.normal(0, 0.03, 9))
    varied += ripple.astype(np.float32) * (varied > 0)
    if rng.random() < 0.4:
        low = rng.integers(bands)
        varied[..., low : low + rng.integers(1, 8)] *= rng.uniform(0.3, 0.9)
    return varied.clip(0)
