"""Sirens, saws, shots and knocks."""

import numpy as np
from numpy.random import Generator
from scipy.signal import lfilter

from edge.demo.sounds import RATE_HZ, harmonics, seconds, siren, struck
from train.clips.other_sounds import log_uniform, overlaid, resonate, wander


def _wail(rng: Generator) -> np.ndarray:
    """A motor-driven siren, which winds slowly up and down, or an alarm that sweeps."""
    time = seconds(4)
    if rng.random() < 0.55:
        sweep = np.sin(2 * np.pi * (time / rng.uniform(4, 14) + rng.random()))
        pitch_hz = log_uniform(rng, 300, 1100) * 2 ** (rng.uniform(0.2, 0.8) * sweep)
    else:
        cycle = time / log_uniform(rng, 0.12, 1.2) % 1
        sweep = np.interp(cycle, [0, rng.uniform(0.02, 0.98), 1], [0, 1, 0])
        pitch_hz = log_uniform(rng, 450, 2400) * (1 + rng.uniform(0.3, 1.2) * sweep)
    strengths = rng.random(14) * np.arange(1, 15) ** -rng.uniform(0.3, 2)
    second_rotor = harmonics(pitch_hz * rng.choice([1.2, 1.25, 1.33]), strengths)
    return harmonics(pitch_hz, strengths) + second_rotor * (rng.random() < 0.3)


def street_siren(rng: Generator) -> np.ndarray:
    """One siren or two, often with the echoes of buildings and the roar of traffic."""
    count = 1 + (rng.random() < 0.15)
    sirens = [siren(rng, 4) if rng.random() < 0.45 else _wail(rng) for _ in range(count)]
    sound = overlaid([each * rng.uniform(0.3, 1) for each in sirens], np.zeros(count))
    echoes = rng.choice([0, 3, 10])
    gains = [1, *rng.uniform(0.1, 0.6, echoes)]
    sound = overlaid([sound * gain for gain in gains], [0, *rng.uniform(0.02, 0.5, echoes)])
    sound = sound[: 4 * RATE_HZ] * np.exp(rng.uniform(0, 0.4) * wander(rng, 4 * RATE_HZ, 10))
    traffic = lfilter([1], [1, -rng.uniform(0.85, 0.99)], rng.standard_normal(len(sound)))
    return sound / sound.std() + traffic / traffic.std() * log_uniform(rng, 0.01, 1.2)


def chainsaw(rng: Generator) -> np.ndarray:
    """A two-stroke engine that idles, revs and labours, with the rasp of its chain."""
    time = seconds(4)
    corners_s = np.cumsum([0, *rng.uniform(0.15, rng.uniform(0.4, 2.5), 30)])
    throttle = np.interp(time, corners_s, rng.beta(rng.uniform(0.5, 3), 0.6, len(corners_s)))
    throttle = np.clip(throttle + 0.025 * wander(rng, len(time), 40), 0, 1.1)
    idle_hz, top_hz = rng.uniform(42, 60), rng.uniform(140, 230)
    firing_hz = idle_hz + (top_hz - idle_hz) * throttle
    firing_hz *= 1 + log_uniform(rng, 0.003, 0.03) * wander(rng, len(time), 500)
    cycle = np.cumsum(firing_hz) / RATE_HZ % 1
    exhaust = harmonics(firing_hz, np.arange(1, 60) ** -rng.uniform(0, 0.7))
    rasp = rng.standard_normal(len(time)) * (0.3 + np.exp(-cycle * rng.uniform(2, 8)))
    sound = exhaust / exhaust.std() + rasp * log_uniform(rng, 0.4, 3)
    sound = resonate(rng, sound) + sound * rng.uniform(0.1, 0.6)
    return sound * (rng.uniform(0.15, 0.5) + throttle)


def shot(rng: Generator) -> np.ndarray:
    """A crack and a blast whose treble dies first, alone or in a burst."""
    time, decay_s = seconds(1.6), log_uniform(rng, 0.025, 0.3)
    blast = np.zeros(len(time))
    for pole, lasts in ((0.0, 0.6), (0.7, 1.0), (0.93, 1.3), (0.985, 1.6)):
        noise = lfilter([1], [1, -pole], rng.standard_normal(len(time)))
        blast += noise / noise.std() * np.exp(-time / decay_s / lasts) * rng.uniform(0.2, 1)
    blast *= 1 + rng.uniform(0, 3) * np.exp(-time / 0.008)
    blast = np.tanh(blast * log_uniform(rng, 0.2, 1.5))
    count = rng.choice([1, 1, 1, 3, 6, 12])
    return overlaid([blast] * count, np.arange(count) * log_uniform(rng, 0.06, 0.3))


def knocks(rng: Generator) -> np.ndarray:
    """Knuckles or a fist, on anything from a heavy door to a thin panel."""
    modes_hz = log_uniform(rng, 60, 260) * np.cumprod(rng.uniform(1.04, 1.3, 24))
    modes_hz = modes_hz[modes_hz < 7500]
    decays_s = log_uniform(rng, 0.012, 0.06) * (modes_hz / 150) ** -rng.uniform(0.3, 0.8)
    decays_s *= rng.uniform(0.5, 1.5, len(modes_hz))
    softness, click = rng.uniform(0, 0.93), log_uniform(rng, 0.1, 2.5)
    tick_s, count = log_uniform(rng, 0.002, 0.012), rng.choice([2, 3, 3, 3, 4, 4, 5, 6, 8, 11])
    raps = []
    for _ in range(count):
        rap = struck(modes_hz, decays_s * rng.uniform(0.7, 1.3, len(modes_hz)), 0.3)
        rap += rng.normal(0, click, len(rap)) * np.exp(-seconds(0.3) / tick_s)
        raps.append(lfilter([rng.uniform(0.55, 1)], [1, -softness], rap))
    gaps_s = log_uniform(rng, 0.12, 0.38) * rng.normal(1, 0.06, count)
    return overlaid(raps, np.cumsum(gaps_s) - gaps_s[0])
