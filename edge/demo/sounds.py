"""Synthetic sounds at 16 kHz, each a new variation drawn from the generator given."""

import numpy as np
from numpy.random import Generator

RATE_HZ = 16000


def seconds(duration_s: float) -> np.ndarray:
    return np.arange(int(duration_s * RATE_HZ)) / RATE_HZ


def harmonics(pitch_hz: np.ndarray, strengths: np.ndarray) -> np.ndarray:
    """A tone that follows `pitch_hz`, less the harmonics that would alias."""
    phase = 2 * np.pi * np.cumsum(pitch_hz) / RATE_HZ
    tone = np.zeros(len(phase))
    for order, strength in enumerate(strengths, start=1):
        tone += strength * np.sin(order * phase) * (order * pitch_hz < 0.49 * RATE_HZ)
    return tone


def struck(modes_hz: np.ndarray, decays_s: np.ndarray, duration_s: float) -> np.ndarray:
    time = seconds(duration_s)[:, None]
    return (np.sin(2 * np.pi * modes_hz * time) * np.exp(-time / decays_s)).sum(axis=1)


def siren(rng: Generator, duration_s: float = 3.0) -> np.ndarray:
    """A wail, a yelp or a two-tone horn."""
    kind = rng.integers(3)
    period_s = rng.uniform(*[(2.0, 5.0), (0.2, 0.45), (0.8, 1.6)][kind])
    cycle = (seconds(duration_s) / period_s + rng.random()) % 1
    low_hz = rng.uniform(430, 750)
    if kind == 2:
        pitch_hz = low_hz * np.where(cycle < 0.5, 1, rng.uniform(1.2, 1.4))
    else:
        sweep = np.interp(cycle, [0, rng.uniform(0.3, 0.7), 1], [0, 1, 0]) ** rng.uniform(0.6, 1)
        pitch_hz = low_hz * (1 + rng.uniform(0.8, 1.4) * sweep)
    return harmonics(pitch_hz, rng.uniform(0.2, 1, 10) / np.arange(1, 11) ** rng.uniform(1, 2))


def phone(rng: Generator, duration_s: float = 1.6) -> np.ndarray:
    """An electronic ringer that trills between two or three notes."""
    notes_hz = rng.uniform(700, 1700) * np.cumprod([1, *rng.uniform(1.1, 1.35, rng.integers(1, 3))])
    time = seconds(duration_s)
    pitch_hz = notes_hz[(time * rng.uniform(16, 40)).astype(int) % len(notes_hz)]
    ringing = time % rng.uniform(0.55, 0.65) < 0.4 if rng.random() < 0.4 else 1
    return harmonics(pitch_hz, rng.uniform(0.1, 1, 6) / np.arange(1, 7)) * ringing


def knock(rng: Generator) -> np.ndarray:
    """A few raps on a wooden door."""
    modes_hz = rng.uniform(80, 200) * np.cumprod(rng.uniform(1.05, 1.3, 20))
    decays_s = rng.uniform(0.015, 0.05) * (modes_hz / 150) ** -0.7 * rng.uniform(0.5, 1.5, 20)
    rap = struck(modes_hz, decays_s, 0.25)
    rap[:80] += rng.normal(0, rng.uniform(0.2, 1), 80) * np.linspace(1, 0, 80)
    starts = np.cumsum(rng.uniform(0.13, 0.25) * rng.normal(1, 0.05, rng.integers(3, 7)))
    starts = ((starts - starts[0]) * RATE_HZ).astype(int)
    raps = np.zeros(starts[-1] + len(rap))
    for start in starts:
        raps[start : start + len(rap)] += rap * rng.uniform(0.6, 1)
    return raps


def hiss(rng: Generator, duration_s: float = 1.0) -> np.ndarray:
    """A burst of white noise, which belongs to no class."""
    return rng.standard_normal(int(duration_s * RATE_HZ))
