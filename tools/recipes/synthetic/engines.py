"""Drones and chainsaws, and the engines, fans, insects and wind that are neither."""

import numpy as np
from numpy.random import Generator
from scipy.signal import lfilter

from edge.demo.sounds import RATE_HZ, harmonics, seconds
from tools.recipes.synthetic.alarms import across_town, passing, rush
from train.clips.other_sounds import log_uniform, resonate, wander


def multirotor(rng: Generator) -> np.ndarray:
    """Rotors at nearly one speed, each of which the flight controller trims without rest."""
    samples, blade_hz = 5 * RATE_HZ, log_uniform(rng, 130, 450)
    throttle = 1 + log_uniform(rng, 0.005, 0.07) * wander(rng, samples, int(rng.integers(3, 12)))
    tilt, poles = rng.uniform(0.3, 1.1), rng.choice([6, 7]) * 3
    sound = np.zeros(samples)
    for _ in range(rng.choice([4, 4, 4, 6])):
        trim = rng.normal(1, 0.04) + log_uniform(rng, 0.003, 0.02) * wander(rng, samples, 50)
        pitch_hz = blade_hz * throttle * trim
        sound += harmonics(pitch_hz, rng.lognormal(0, 0.5, 22) * np.arange(1, 23) ** -tilt)
        sound += harmonics(pitch_hz * poles, np.array([rng.uniform(0, 0.15)]))
    sound = sound / sound.std() + rush(rng, samples, 0.2, 0.85) * log_uniform(rng, 0.2, 1.2)
    return passing(rng, sound, 10)


def engine(rng: Generator) -> np.ndarray:
    """A muffled four-stroke engine, whose cylinders differ."""
    samples, cylinders = 5 * RATE_HZ, rng.choice([1, 2, 4, 4, 6, 8])
    revving = log_uniform(rng, 0.005, 0.25) * wander(rng, samples, int(rng.integers(2, 7)))
    cycle_hz = log_uniform(rng, 6, 28) * np.exp(revving)
    fired = np.diff((np.cumsum(cycle_hz) * cylinders / RATE_HZ).astype(int), prepend=0) > 0
    pulses = np.zeros(samples)
    pulses[fired] = np.resize(rng.lognormal(0, 0.3, cylinders), fired.sum())
    exhaust = lfilter([1, -1], np.poly([0.995, *rng.uniform(0.85, 0.98, 2)]), pulses)
    clatter = resonate(rng, lfilter([1], [1, -0.98], pulses) * rng.standard_normal(samples))
    sound = exhaust / exhaust.std() + clatter / clatter.std() * log_uniform(rng, 0.05, 0.8)
    sound += rush(rng, samples, 0.85, 0.99) * log_uniform(rng, 0.1, 1.5)
    return passing(rng, sound, 20) if rng.random() < 0.4 else sound


def two_stroke_saw(rng: Generator) -> np.ndarray:
    """Each firing is a pop and a puff of noise, no two alike, over the rattle of the chain."""
    samples = 5 * RATE_HZ
    corners_s = np.cumsum([0, *rng.uniform(0.15, rng.uniform(0.5, 2), 40)])
    throttle = np.interp(seconds(5), corners_s, rng.beta(rng.uniform(1, 4), 0.6, len(corners_s)))
    idle_hz, top_hz = rng.uniform(45, 60), rng.uniform(150, 225)
    firing_hz = idle_hz + (top_hz - idle_hz) * throttle
    firing_hz *= 1 + 0.03 * wander(rng, samples, 25) + 0.01 * wander(rng, samples, 150)
    turns = np.cumsum(firing_hz) / RATE_HZ
    strengths = rng.lognormal(0, rng.uniform(0.1, 0.4), int(turns[-1]) + 1)[turns.astype(int)]
    pops = harmonics(firing_hz, np.arange(1, 50) ** -rng.uniform(0, 0.4)) * strengths
    muffler = rng.standard_normal(160) * np.exp(-np.arange(160) / rng.uniform(10, 45))
    pops = lfilter(muffler, [1, -rng.uniform(0.3, 0.85)], pops)
    puffs = rush(rng, samples, 0.2, 0.8) * (0.4 + strengths * np.exp(-4 * (turns % 1)))
    sound = pops / pops.std() + puffs * log_uniform(rng, 0.5, 1.8)
    return across_town(rng, sound * (0.3 + throttle))


def fan(rng: Generator) -> np.ndarray:
    """Rushing air with a steady hum or whine, as from a vacuum cleaner or a washing machine."""
    time = seconds(5)
    speed = 1 - np.exp(-time / rng.uniform(0.2, 1)) * rng.choice([0, 0, 0.8])
    speed += log_uniform(rng, 0.0005, 0.01) * wander(rng, len(time), 8)
    air = rush(rng, len(time), 0.3, 0.98)
    air += resonate(rng, air) * rng.uniform(0, 3)
    hum = harmonics(log_uniform(rng, 50, 900) * speed, rng.random(10) ** 4 + 0.01)
    return (air / air.std() + hum / hum.std() * log_uniform(rng, 0.05, 1)) * speed**2


def insects(rng: Generator) -> np.ndarray:
    """Crickets and tree frogs share a smoke alarm's pitch, but each chirp is a trill."""
    time = seconds(5)
    sound = np.zeros(len(time))
    for _ in range(rng.choice([1, 1, 2, 5])):
        pulse = time * log_uniform(rng, 14, 70) % 1
        chirp = (time * log_uniform(rng, 0.7, 4) + 0.1 * wander(rng, len(time), 8)) % 1
        pitch_hz = rng.uniform(2400, 5500) * (1 - rng.uniform(0.02, 0.1) * pulse)
        shape = np.sin(np.pi * np.minimum(pulse / rng.uniform(0.4, 0.8), 1)) ** 2
        shape *= np.sin(np.pi * np.minimum(chirp / rng.uniform(0.2, 1), 1)) ** 0.5
        sound += harmonics(pitch_hz, np.array([log_uniform(rng, 0.2, 1)])) * shape
    return sound


def howling_wind(rng: Generator) -> np.ndarray:
    """Narrow bands of noise, whose pitch and level follow the gusts."""
    samples = 6 * RATE_HZ
    gusts = np.exp(rng.uniform(0.08, 0.3) * wander(rng, samples, int(rng.integers(4, 14))))
    sound = rush(rng, samples, 0.9, 0.995) * log_uniform(rng, 0.2, 2)
    for _ in range(rng.integers(1, 4)):
        phase = 2 * np.pi * np.cumsum(log_uniform(rng, 220, 1400) * gusts) / RATE_HZ
        knots = int(log_uniform(rng, 100, 1200))
        sound += wander(rng, samples, knots) * np.sin(phase)
        sound += wander(rng, samples, knots) * np.cos(phase)
    return sound * gusts**3
