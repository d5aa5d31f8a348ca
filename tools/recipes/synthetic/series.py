"""Bursts of fire and bouts of barking, pieced together from recorded clips."""

from pathlib import Path

import numpy as np
import soundfile
from numpy.random import Generator
from scipy.signal import resample

from edge.demo.sounds import RATE_HZ
from train.clips.other_sounds import in_turn, log_uniform, overlaid

_LONGEST_S = 4
_LEAD_SAMPLES = 320  # Enough for a bark to swell, and less than the gap between two rounds.


def _one(rng: Generator, files: list[Path], longest_s: float) -> np.ndarray:
    """The start of a clip's first loud sound, faded out."""
    clip, _ = soundfile.read(files[rng.integers(len(files))])
    start = max(int(np.argmax(np.abs(clip) > 0.5 * np.abs(clip).max())) - _LEAD_SAMPLES, 0)
    sound = clip[start : start + int(longest_s * RATE_HZ)]
    return sound * np.minimum(np.linspace(4, 0, len(sound)), 1)


def automatic_fire(rng: Generator, files: list[Path]) -> np.ndarray:
    """From 240 to 1,500 rounds a minute, in one burst or several."""
    period_s = 60 / log_uniform(rng, 240, 1500)
    shot = _one(rng, files, period_s * log_uniform(rng, 0.9, 5))
    unevenness = rng.uniform(0, 0.06)
    bursts = []
    for _ in range(rng.choice([1, 1, 3, 5])):
        count = round(log_uniform(rng, 3, 40))
        rounds = [shot * gain for gain in rng.lognormal(0, 3 * unevenness, count)]
        bursts.append(overlaid(rounds, np.cumsum(period_s * rng.normal(1, unevenness, count))))
    return in_turn(bursts, rng.uniform(0.03, 0.3, len(bursts)))[: _LONGEST_S * RATE_HZ]


def bout(rng: Generator, files: list[Path]) -> np.ndarray:
    """One call several times over, drifting in pitch and level."""
    call, count = _one(rng, files, rng.uniform(0.22, 0.5)), rng.integers(2, 8)
    octaves = rng.normal(0, 0.04) * np.arange(count) + rng.normal(0, 0.04, count)
    gains = rng.uniform(0.8, 1.03) ** np.arange(count) * rng.uniform(0.6, 1, count)
    calls = [resample(call, int(len(call) / 2**each)) for each in octaves]
    pauses_s = log_uniform(rng, 0.02, 0.25) * rng.uniform(0.6, 1.5, count)
    return in_turn([each * gain for each, gain in zip(calls, gains, strict=True)], pauses_s)
