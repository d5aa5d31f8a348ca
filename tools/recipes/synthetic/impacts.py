"""Breaking glass and far shots, and the drops, steps, claps and clinks that are neither."""

import numpy as np
from numpy.random import Generator
from scipy.signal import butter, lfilter, oaconvolve, sosfilt

from edge.demo.sounds import RATE_HZ, seconds, struck
from train.clips.other_sounds import log_uniform, overlaid, resonate


def _burst(rng: Generator, decay_s: float, low_hz: float, high_hz: float) -> np.ndarray:
    time = seconds(6 * decay_s + 0.02)
    band = butter(2, [low_hz, high_hz], "bandpass", fs=RATE_HZ, output="sos")
    sound = sosfilt(band, rng.standard_normal(len(time)) * np.exp(-time / decay_s))
    return sound / np.abs(sound).max()


def _shard(rng: Generator, lowest_hz: float, decay_s: float) -> np.ndarray:
    count = rng.integers(2, 7)
    modes_hz, decays_s = rng.uniform(lowest_hz, 7900, count), decay_s * rng.uniform(0.3, 1.5, count)
    ring = struck(modes_hz, decays_s, 5 * decay_s) / count
    return overlaid([ring, _burst(rng, 0.001, 1500, 7900) * rng.uniform(0.3, 1.5)], [0, 0])


def breaking_glass(rng: Generator) -> np.ndarray:
    """A blow, a crash of cracks, and shards that land and bounce."""
    lowest_hz, ring_s = log_uniform(rng, 1200, 4500), log_uniform(rng, 0.008, 0.05)
    spread_s, count = log_uniform(rng, 0.08, 0.45), int(log_uniform(rng, 25, 220))
    starts_s = rng.exponential(spread_s, count)
    if rng.random() < 0.4:  # A pane's pieces reach the floor later.
        starts_s[::2] += rng.uniform(0.25, 0.5)
    gains = rng.lognormal(-1.1, 0.6, count) * np.exp(-starts_s / spread_s / 3)
    shards = [_shard(rng, lowest_hz, ring_s * rng.lognormal(0, 0.5)) * gain for gain in gains]
    blow = _burst(rng, log_uniform(rng, 0.006, 0.05), 80, 1200) * log_uniform(rng, 0.1, 2)
    crash = _burst(rng, log_uniform(rng, 0.02, 0.18), lowest_hz * 0.7, 7900) * rng.uniform(0.7, 2.5)
    return overlaid([blow, crash, *shards], [0, 0, *starts_s])


def clinks(rng: Generator) -> np.ndarray:
    """Whole glasses, dishes and cutlery: a few things, each of which keeps its pitches."""
    lowest_hz, decay_s = log_uniform(rng, 700, 4000), log_uniform(rng, 0.02, 0.25)
    things = [_shard(rng, lowest_hz, decay_s) for _ in range(rng.integers(1, 4))]
    count = rng.integers(1, 10)
    hits = [things[rng.integers(len(things))] * rng.lognormal(0, 0.6) for _ in range(count)]
    return overlaid(hits, np.cumsum([0, *rng.exponential(log_uniform(rng, 0.08, 0.4), count - 1)]))


def far_shots(rng: Generator) -> np.ndarray:
    """A blast wave, dulled by the air, and then the rolling echo of the land."""
    time = seconds(0.03) / log_uniform(rng, 0.0004, 0.002)
    blast = (1 - time) * np.exp(-time)
    tail = _burst(rng, log_uniform(rng, 0.1, 0.45), 100, log_uniform(rng, 1200, 6000))
    land = tail / np.linalg.norm(tail) * log_uniform(rng, 1, 6)
    land[0] = 1
    echoes = rng.integers(RATE_HZ // 50, len(land) // 3, rng.integers(0, 5))
    land[echoes] += rng.uniform(0.1, 0.5, len(echoes))
    air = butter(1, [150, log_uniform(rng, 1500, 7000)], "bandpass", fs=RATE_HZ, output="sos")
    shot = sosfilt(air, oaconvolve(blast, land))
    shot = np.tanh(shot / np.abs(shot).max() * log_uniform(rng, 0.5, 8))  # Recorders overload.
    gaps_s = log_uniform(rng, 0.15, 0.9) * rng.lognormal(0, 0.2, rng.choice([0, 0, 1, 2, 4]))
    return overlaid([shot] * (len(gaps_s) + 1), np.cumsum([0, *gaps_s]))


def raindrops(rng: Generator) -> np.ndarray:
    """On a tent, a roof or a window: many small drops and a few large ones."""
    samples, rate_hz = 6 * RATE_HZ, log_uniform(rng, 3, 300)
    low_hz, decay_s = log_uniform(rng, 100, 1500), log_uniform(rng, 0.001, 0.012)
    sound = lfilter([log_uniform(rng, 0.002, 0.05)], [1, -0.7], rng.standard_normal(samples))
    for _ in range(6):
        drop = _burst(rng, decay_s * rng.lognormal(0, 0.4), low_hz, rng.uniform(2000, 7900))
        falls = rng.random(samples) < rate_hz / 6 / RATE_HZ
        sound += oaconvolve(falls * rng.lognormal(0, rng.uniform(0.5, 1.2), samples), drop)[
            :samples
        ]
    return resonate(rng, sound) + sound * rng.uniform(0.1, 1)


def steps(rng: Generator) -> np.ndarray:
    """Heel and toe on a hard floor, or the crunch of snow or gravel."""
    high_hz, crunch = log_uniform(rng, 1200, 7500), rng.uniform(0.5, 3) * (rng.random() < 0.6)
    decay_s, roll_s = log_uniform(rng, 0.004, 0.02), rng.uniform(0.05, 0.14)
    walked = []
    for _ in range(rng.integers(4, 10)):
        heel, toe = (_burst(rng, decay_s, 60, high_hz) for _ in range(2))
        samples = len(seconds(rng.uniform(0.15, 0.35)))
        grains = rng.standard_normal(samples) ** 3 * np.hanning(samples) ** 0.7
        grains = oaconvolve(grains, _burst(rng, 0.0005, 200, high_hz))
        parts = [heel, toe * rng.uniform(0.2, 0.8), grains / np.abs(grains).max() * crunch]
        walked.append(overlaid(parts, [0, roll_s, 0]) * rng.lognormal(0, 0.25))
    return overlaid(walked, np.cumsum(rng.uniform(0.3, 0.7) * rng.normal(1, 0.05, len(walked))))


def claps(rng: Generator) -> np.ndarray:
    """From one pair of hands to a small audience."""
    sounds, starts_s = [], []
    for _ in range(rng.choice([1, 1, 1, 2, 5, 12])):
        cup_hz, count = log_uniform(rng, 600, 2200), rng.integers(1, 14)
        for start_s in np.cumsum(rng.uniform(0.18, 0.45) * rng.normal(1, 0.06, count)):
            cup = _burst(rng, rng.uniform(0.003, 0.008), cup_hz * 0.7, cup_hz * rng.uniform(1.2, 2))
            slap = _burst(rng, 0.003, 1000, 7800) * rng.uniform(0.2, 0.8)
            sounds.append(overlaid([cup, slap], [0, 0]) * rng.lognormal(0, 0.25))
            starts_s.append(start_s)
    return overlaid(sounds, starts_s)


def hiss(rng: Generator) -> np.ndarray:
    """Air brakes, sprays and static: noise that holds its level, and then stops."""
    samples = len(seconds(log_uniform(rng, 0.15, 2)))
    noise = lfilter([1], [1, -rng.uniform(-0.5, 0.95)], rng.standard_normal(samples))
    edges = [0, log_uniform(rng, 0.003, 0.2), rng.uniform(0.7, 0.99), 1]
    return noise * np.interp(np.linspace(0, 1, samples), edges, [0, 1, rng.uniform(0.6, 1.2), 0])
