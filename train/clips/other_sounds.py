"""Synthetic sounds of no class.

Without them a model might never meet a tonal or animal-like sound that is not one of its classes,
and would name every one.
"""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike
from scipy.signal import iirpeak, lfilter

from edge.demo.sounds import RATE_HZ, harmonics, seconds, struck
from train.sets.clip import Clip, make_clip

_CLIPS_OF_A_KIND = 30


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def wander(rng: Generator, samples: int, knots: int) -> np.ndarray:
    return np.interp(np.linspace(0, knots - 1, samples), range(knots), rng.standard_normal(knots))


def swell(rng: Generator, samples: int) -> np.ndarray:
    corners = [0, log_uniform(rng, 0.01, 0.45), rng.uniform(0.5, 0.98), 1]
    return np.interp(np.linspace(0, 1, samples), corners, [0, 1, rng.uniform(0.4, 1.2), 0])


def resonate(rng: Generator, sound: np.ndarray) -> np.ndarray:
    """Through a few formants, which glide from one setting to another."""
    centres_hz = [log_uniform(rng, 250, 5500) for _ in range(rng.integers(1, 5))]
    ends = []
    for _ in range(2):
        filters = [
            iirpeak(hz * rng.uniform(0.75, 1.3), rng.uniform(2, 10), fs=RATE_HZ)
            for hz in centres_hz
        ]
        ends.append(sum(lfilter(b, a, sound) * rng.uniform(0.3, 1) for b, a in filters))
    glide = np.linspace(0, 1, len(sound))
    return ends[0] * (1 - glide) + ends[1] * glide + 0.03 * sound


def overlaid(sounds: Sequence[np.ndarray], starts_s: ArrayLike) -> np.ndarray:
    starts = (np.asarray(starts_s) * RATE_HZ).astype(int)
    mixture = np.zeros(max(starts + [len(sound) for sound in sounds]))
    for start, sound in zip(starts, sounds, strict=True):
        mixture[start : start + len(sound)] += sound
    return mixture


def in_turn(sounds: Sequence[np.ndarray], pauses_s: np.ndarray) -> np.ndarray:
    lengths_s = np.array([len(sound) for sound in sounds]) / RATE_HZ + pauses_s
    return overlaid(sounds, np.cumsum(lengths_s) - lengths_s)


def repeat(rng: Generator, make: Callable[[], np.ndarray], pause_s: float) -> np.ndarray:
    parts: list[np.ndarray] = []
    for _ in range(rng.integers(1, 14)):
        if sum(map(len, parts)) < 3 * RATE_HZ:
            pause = np.zeros(int(pause_s * rng.uniform(0.7, 1.3) * RATE_HZ))
            parts += [make() * rng.uniform(0.5, 1), pause]
    return np.concatenate(parts)


def voice(rng: Generator, pitch_hz: np.ndarray, roughness: float) -> np.ndarray:
    samples = len(pitch_hz)
    pitch_hz = pitch_hz * (1 + roughness * 0.1 * wander(rng, samples, samples // 60 + 2))
    orders = np.arange(1, min(80, int(8000 / pitch_hz.mean())) + 2)
    tone = harmonics(pitch_hz, orders ** -rng.uniform(0.2, 1.5))
    tone *= 1 + roughness * wander(rng, samples, samples // 100 + 2)
    return resonate(rng, tone + rng.normal(0, roughness, samples)) * swell(rng, samples)


def call(rng: Generator) -> np.ndarray:
    """A moo, bleat, mew, caw or croak."""
    time = seconds(log_uniform(rng, 0.08, 2.0))
    octaves = wander(rng, len(time), int(rng.integers(2, 6))) * log_uniform(rng, 0.04, 0.35)
    octaves += np.sin(2 * np.pi * rng.uniform(5, 14) * time) * log_uniform(rng, 0.002, 0.1)
    pitch_hz = log_uniform(rng, 60, 1100) * 2**octaves
    sound = voice(rng, pitch_hz, log_uniform(rng, 0.03, 0.9))
    return repeat(rng, lambda: sound, log_uniform(rng, 0.04, 0.4))


def chirp(rng: Generator) -> np.ndarray:
    """Birds and insects."""
    centre_hz, duration_s = log_uniform(rng, 1500, 6000), log_uniform(rng, 0.02, 0.3)

    def note() -> np.ndarray:
        samples = int(duration_s * rng.uniform(0.6, 1.5) * RATE_HZ)
        pitch_hz = centre_hz * 2 ** (0.2 * wander(rng, samples, 4))
        return harmonics(pitch_hz, np.array([1, 0.1])) * swell(rng, samples)

    return repeat(rng, note, log_uniform(rng, 0.02, 0.25))


def drone(rng: Generator) -> np.ndarray:
    """Horns, beeps, motors and appliances: held pitches, often over noise."""
    samples = int(log_uniform(rng, 0.3, 4) * RATE_HZ)
    pitch_hz = log_uniform(rng, 30, 1500) * (1 + 0.004 * wander(rng, samples, 8))
    orders = np.arange(1, rng.choice([2, 8, 60]))
    tone = harmonics(pitch_hz, rng.random(len(orders)) * orders ** -rng.uniform(0.2, 1.5))
    if rng.random() < 0.4:
        tone += harmonics(pitch_hz * rng.uniform(1.15, 1.5), orders**-1.0)
    noise = resonate(rng, rng.standard_normal(samples))
    return tone / tone.std() + noise / noise.std() * log_uniform(rng, 0.01, 3)


def ring(rng: Generator) -> np.ndarray:
    """Bells, glass and cutlery."""
    lowest_hz, decay_s = log_uniform(rng, 200, 3000), log_uniform(rng, 0.04, 1.2)
    modes_hz = rng.uniform(lowest_hz, min(7800, lowest_hz * 9), rng.integers(3, 16))

    def strike() -> np.ndarray:
        decays_s = decay_s * rng.uniform(0.3, 1, len(modes_hz))
        return struck(modes_hz, decays_s, decay_s * rng.uniform(0.7, 3))

    return repeat(rng, strike, 0.005)


def rub(rng: Generator) -> np.ndarray:
    """Breathing, sawing, brushing and wind: shaped noise."""
    samples = int(log_uniform(rng, 0.12, 3) * RATE_HZ)
    noise = resonate(rng, rng.standard_normal(samples)) * swell(rng, samples)
    if rng.random() < 0.4:
        flutter = np.sin(np.pi * log_uniform(rng, 8, 70) * np.arange(samples) / RATE_HZ)
        noise *= np.abs(flutter) ** rng.uniform(1, 8)
    return repeat(rng, lambda: noise, log_uniform(rng, 0.02, 0.3))


def crackle(rng: Generator) -> np.ndarray:
    """Clicks, claps, drips and creaks: pulses, regular or not."""
    gaps = log_uniform(rng, 0.004, 0.3) * rng.lognormal(0, log_uniform(rng, 0.03, 1), 600)
    starts = (np.cumsum(gaps) - gaps[0]) * RATE_HZ
    pulses = np.zeros(int(log_uniform(rng, 0.15, 3) * RATE_HZ))
    inside = starts[starts < len(pulses)].astype(int)
    pulses[inside] = rng.lognormal(0, 0.5, len(inside))
    click = rng.standard_normal(800) * np.exp(-np.arange(800) / log_uniform(rng, 4, 120))
    return resonate(rng, np.diff(np.convolve(pulses, click), prepend=0))


def other_clips() -> list[Clip]:
    rng, kinds = np.random.default_rng(0), (call, chirp, drone, ring, rub, crackle, call)
    return list(filter(None, (make_clip(make(rng), RATE_HZ) for make in kinds * _CLIPS_OF_A_KIND)))
