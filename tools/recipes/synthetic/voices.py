"""Laughs and barks: pulses and breath through a vocal tract of random length."""

import numpy as np
from numpy.random import Generator
from scipy.signal import lfilter

from edge.demo.sounds import RATE_HZ, harmonics, seconds
from train.clips.other_sounds import in_turn, log_uniform, overlaid, wander

# The first three formants of an adult man's open, mid and closed vowels.
_VOWELS_HZ = np.column_stack(
    [
        [750, 680, 560, 520, 520, 340, 340],
        [1250, 1650, 1800, 1400, 900, 2200, 900],
        [2550, 2450, 2500, 2450, 2450, 2900, 2300],
    ]
)
_VOWEL_SHARES = [0.3, 0.2, 0.15, 0.17, 0.08, 0.05, 0.05]


def _formants(rng: Generator, size: float) -> np.ndarray:
    vowel_hz = [*rng.choice(_VOWELS_HZ, p=_VOWEL_SHARES), 3500, 4500, 5500, 6500]
    return np.array(vowel_hz) * size * rng.uniform(0.9, 1.1, len(vowel_hz))


def _tract(
    rng: Generator, source: np.ndarray, formants_hz: np.ndarray, damping: float, tilt: float
) -> np.ndarray:
    """At unit RMS. Breath sees an open glottis, which damps the formants."""
    hz = np.fft.rfftfreq(len(source), 1 / RATE_HZ)[:, None]
    centres_hz = formants_hz * rng.normal(1, 0.025, len(formants_hz))
    widths_hz = damping * (40 + 0.035 * centres_hz)
    heights = (centres_hz / centres_hz[0]) ** -tilt * rng.lognormal(0, 0.3, len(centres_hz))
    response = (heights / (1 + 1j * (hz - centres_hz) / widths_hz)).sum(axis=1)
    response *= np.minimum(hz[:, 0] / 150, 1) ** 2
    sound = np.fft.irfft(np.fft.rfft(source) * response, len(source))
    return sound / sound.std()


def _folds(rng: Generator, pitch_hz: np.ndarray, roughness: float) -> np.ndarray:
    samples = len(pitch_hz)
    pitch_hz = pitch_hz * (1 + 0.08 * roughness * wander(rng, samples, samples // 70 + 2))
    orders = np.arange(1, min(50, int(7000 / pitch_hz.mean())) + 2)
    pulses = harmonics(pitch_hz, orders**-0.7)
    return pulses * (1 + roughness * wander(rng, samples, samples // 90 + 2))


def _shape(samples: int, corners: list[float], heights: list[float]) -> np.ndarray:
    return np.interp(np.linspace(0, 1, samples), corners, heights)


def _gasp(rng: Generator, formants_hz: np.ndarray) -> np.ndarray:
    samples = len(seconds(rng.uniform(0.15, 0.45)))
    breath = _tract(rng, rng.standard_normal(samples), formants_hz * 1.2, 2, 0.2)
    return breath * _shape(samples, [0, 0.5, 0.85, 1], [0, 1, 0.8, 0]) * rng.uniform(0.05, 0.25)


def _one_laugh(rng: Generator) -> np.ndarray:
    size = rng.uniform(0.9, 1.5)
    formants_hz, pitch_hz = _formants(rng, size), rng.uniform(125, 330) * size**1.6
    period_s, voiced_share = 1 / rng.uniform(3.6, 6.8), rng.uniform(0.3, 0.8)
    breath, tilt = log_uniform(rng, 0.03, 0.6), rng.uniform(0.2, 1.3)
    roughness, arch = log_uniform(rng, 0.05, 0.6), rng.uniform(0.03, 0.3)
    parts = []
    for _ in range(rng.integers(1, 4)):
        fall, fade, count = rng.uniform(-0.08, 0.01), rng.uniform(0.8, 1), rng.integers(3, 12)
        for number in range(count):
            held = rng.uniform(1.5, 3) if rng.random() < (0.06 if number else 0.3) else 1
            samples = len(seconds(period_s * held * rng.normal(1, 0.08) * 1.015**number))
            octaves = fall * number + rng.normal(0, 0.07)
            start = (1 - voiced_share) / held
            octaves += _shape(samples, [start, rng.uniform(start, 0.9), 1], [0, arch, -arch / 2])
            folds = _folds(rng, pitch_hz * 2**octaves, roughness)
            sound = _tract(rng, folds, formants_hz, 1.4, tilt)
            sound *= _shape(samples, [start, start + 0.25 * (1 - start), 0.85, 1], [0, 1, 0.6, 0])
            air = _tract(rng, rng.standard_normal(samples), formants_hz, 1.8, tilt - 0.3)
            sound += air * breath * _shape(samples, [0, start, 1], [0.3, 1, 0.3])
            parts.append(sound * fade**number * rng.uniform(0.6, 1))
        parts.append(_gasp(rng, formants_hz))
    return np.concatenate(parts)[: 4 * RATE_HZ]


def laugh(rng: Generator) -> np.ndarray:
    """Bouts of "ha" that sink in pitch and level, from one person or from a crowd."""
    people = rng.choice([1, 2, 4, 10], p=[0.75, 0.08, 0.08, 0.09])
    laughs = [_one_laugh(rng) * rng.uniform(0.4, 1) for _ in range(people)]
    return overlaid(laughs, rng.uniform(0, 0.5, people))


def bark(rng: Generator) -> np.ndarray:
    """From a mastiff's woof to a terrier's yap: short, harsh, and arched in pitch."""
    size = log_uniform(rng, 0.65, 1.7)
    formants_hz, pitch_hz = _formants(rng, size), rng.uniform(280, 520) * size**1.3
    length_s, roughness = rng.uniform(0.13, 0.3) / size**0.5, log_uniform(rng, 0.15, 1.2)
    tilt, peak, dip = rng.uniform(0.5, 1.8), rng.uniform(0.2, 0.45), rng.uniform(0.5, 0.85)
    parts = []
    for _ in range(rng.choice([1, 2, 3, 5, 8])):
        samples = len(seconds(length_s * rng.uniform(0.85, 1.15)))
        contour = _shape(samples, [0, peak / 2, peak, 0.65, 1], [dip, 0.95, 1, 0.93, dip])
        source = _folds(rng, contour * pitch_hz * rng.normal(1, 0.04), roughness)
        source += lfilter([roughness * 0.5], [1, -0.6], rng.standard_normal(samples))
        # The mouth opens and closes, which dulls both ends.
        wide = _tract(rng, source, formants_hz, 1.6, tilt)
        shut = _tract(rng, source, formants_hz * 0.65, 1.6, tilt + 1)
        opening = _shape(samples, [0, 0.2, 0.55, 1], [0.2, 1, 0.8, 0])
        sound = wide * opening + shut * (1 - opening) * 0.5
        parts.append(sound * _shape(samples, [0, 0.12, 0.5, 1], [0, 1, 0.8, 0]))
    return in_turn(parts, rng.uniform(0.07, 0.3) * rng.uniform(0.7, 1.5, len(parts)))
