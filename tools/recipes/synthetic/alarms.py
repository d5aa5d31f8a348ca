"""Smoke alarms and sirens, and the beeps and horns that are neither."""

import numpy as np
from numpy.random import Generator
from scipy.signal import butter, lfilter, sosfilt

from edge.demo.sounds import RATE_HZ, harmonics, seconds
from train.clips.other_sounds import log_uniform, overlaid, resonate, wander

_SOUND_M_S = 343


def _gate(rng: Generator, time: np.ndarray, on_s: float, off_s: float, count: int) -> np.ndarray:
    """Groups of COUNT beeps with a pause after each, or beeps without end for a count of 0."""
    period_s = on_s + off_s
    within = time % (count * period_s + rng.uniform(0.8, 1.3)) if count else time
    gate = (within % period_s < on_s) & (within < (count or np.inf) * period_s)
    pole = np.exp(-1 / (log_uniform(rng, 0.0005, 0.008) * RATE_HZ))
    return lfilter([1 - pole], [1, -pole], gate)


def smoke_alarm(rng: Generator) -> np.ndarray:
    """A piezo horn in the temporal-three or temporal-four pattern, beeping fast, or held."""
    time, fast_s = seconds(rng.uniform(3, 6)), log_uniform(rng, 0.12, 0.6)
    duty = rng.uniform(0.5, 0.85)
    patterns = [
        (rng.uniform(0.45, 0.7), rng.uniform(0.25, 0.55), 3),
        (rng.uniform(0.09, 0.14), rng.uniform(0.08, 0.12), 4),
        (fast_s * duty, fast_s * (1 - duty), 0),
        (10, 0, 0),
    ]
    on_s, off_s, count = patterns[rng.choice(4, p=[0.38, 0.07, 0.45, 0.1])]
    since_s = time % (on_s + off_s)
    centre_hz = np.clip(rng.normal(3250, 280), 2700, 4000)
    # The pitch settles at the start of each beep, and some horns warble or sweep.
    pitch_hz = centre_hz * (1 + rng.normal(0, 0.015) * np.exp(-since_s / rng.uniform(0.01, 0.1)))
    pitch_hz *= 1 + log_uniform(rng, 0.0002, 0.004) * wander(rng, len(time), 300)
    if rng.random() < 0.3:
        cycle = time * log_uniform(rng, 3, 60) % 1
        sweep = np.interp(cycle, [0, rng.uniform(0.1, 0.99), 1], [-1, 1, -1])
        pitch_hz *= 1 + log_uniform(rng, 0.003, 0.07) * sweep
    tone = harmonics(pitch_hz, np.array([1, log_uniform(rng, 0.01, 0.7)]))
    tone += harmonics(pitch_hz / 2, np.array([1, 0, 1])) * log_uniform(rng, 0.0005, 0.05)
    tone += rng.normal(0, log_uniform(rng, 0.001, 0.05), len(time))
    return tone * _gate(rng, time, on_s, off_s, count)


def beeps(rng: Generator) -> np.ndarray:
    """A microwave oven, a reversing truck, a key pad, an alarm clock or a lone chirp."""
    # The pitch, the time on and off, and how many beeps there are.
    kinds: list[tuple[float, float, float, int]] = [
        (
            rng.uniform(1700, 2450),
            rng.uniform(0.1, 0.8),
            rng.uniform(0.1, 0.7),
            int(rng.integers(1, 6)),
        ),
        (rng.uniform(850, 1500), rng.uniform(0.3, 0.6), rng.uniform(0.3, 0.6), 6),
        (log_uniform(rng, 400, 2400), rng.uniform(0.04, 0.15), rng.uniform(0.05, 0.9), 6),
        (rng.choice([2048, 4096]) * rng.normal(1, 0.01), 0.0625, 0.0625, 24),
        (rng.uniform(2500, 5000), log_uniform(rng, 0.03, 0.2), 0.2, 1),
    ]
    pitch_hz, on_s, off_s, count = kinds[rng.integers(len(kinds))]
    time = seconds(count * (on_s + off_s))
    strengths = np.array([1, *rng.random(7) * log_uniform(rng, 0.02, 1) / np.arange(1, 8)])
    gate = _gate(rng, time, on_s, off_s, 0) * (time % 1 < 0.5 if count > 6 else 1)
    return harmonics(np.full(len(time), pitch_hz), strengths) * gate


def rush(rng: Generator, samples: int, lowest_pole: float, highest_pole: float) -> np.ndarray:
    pole = rng.uniform(lowest_pole, highest_pole)
    noise = lfilter([1], [1, -pole], rng.standard_normal(samples))
    return noise / noise.std()


def passing(rng: Generator, sound: np.ndarray, fastest_m_s: float) -> np.ndarray:
    """As heard while its source goes by: with Doppler shift, and a reflection off the ground."""
    time = np.arange(len(sound)) / RATE_HZ
    along_m = rng.uniform(0.2, 1) * fastest_m_s * (time - rng.uniform(-0.5, 1.5) * time[-1])
    distance_m = np.hypot(along_m, log_uniform(rng, 4, 60))
    arrival = time + (distance_m - distance_m[0]) / _SOUND_M_S
    detour_s = rng.uniform(2, 20) / distance_m / _SOUND_M_S
    direct, reflected = (np.interp(time, arrival + lag, sound, 0, 0) for lag in (0, detour_s))
    return (direct + reflected * rng.uniform(0, 0.8)) / distance_m


def across_town(rng: Generator, sound: np.ndarray) -> np.ndarray:
    """With the echoes of buildings, and dulled by the air."""
    echoes = rng.choice([0, 3, 10, 30])
    gains = [1, *rng.uniform(-0.6, 0.6, echoes)]
    delays_s = [0, *rng.uniform(0.02, rng.uniform(0.1, 0.9), echoes)]
    sound = overlaid([sound * gain for gain in gains], delays_s)[: len(sound)]
    sound *= np.exp(rng.uniform(0, 0.4) * wander(rng, len(sound), 12))
    return sosfilt(butter(2, log_uniform(rng, 1200, 7500), fs=RATE_HZ, output="sos"), sound)


def _in_traffic(rng: Generator, sound: np.ndarray) -> np.ndarray:
    """A far tone is still heard when the traffic around it is louder."""
    if rng.random() < 0.4:
        return sound
    traffic = rush(rng, len(sound), 0.8, 0.98) * np.exp(0.2 * wander(rng, len(sound), 5))
    return sound / sound.std() + traffic * log_uniform(rng, 0.2, 3)


def _siren_pitch(rng: Generator, time: np.ndarray, kind: str) -> np.ndarray:
    periods_s = {"wail": (2.5, 7), "yelp": (0.2, 0.45), "phaser": (0.06, 0.13), "hi-lo": (0.7, 2.6)}
    cycle = (time / rng.uniform(*periods_s[kind]) + rng.random()) % 1
    if kind == "hi-lo":
        return log_uniform(rng, 370, 950) * np.where(cycle < 0.5, 1, rng.uniform(1.12, 1.5))
    # A capacitor charges and discharges, which rounds the sweep.
    turn, bend = rng.uniform(0.3, 0.7), rng.uniform(0.3, 3)
    rise = (1 - np.exp(-bend * cycle / turn)) / (1 - np.exp(-bend))
    fall = 1 - (1 - np.exp(-bend * (cycle - turn) / (1 - turn))) / (1 - np.exp(-bend))
    low_hz, high_hz = rng.uniform(450, 800), rng.uniform(1200, 1800)
    return low_hz + (high_hz - low_hz) * np.where(cycle < turn, rise, fall)


def vehicle_siren(rng: Generator) -> np.ndarray:
    sirens = [_one_siren(rng) for _ in range(rng.choice([1, 2, 3], p=[0.75, 0.18, 0.07]))]
    return _in_traffic(rng, np.sum([s / s.std() * rng.uniform(0.3, 1) for s in sirens], axis=0))


def _one_siren(rng: Generator) -> np.ndarray:
    """A square wave through a horn, whose pattern the driver may change."""
    time = seconds(6)
    kinds = rng.choice(["wail", "yelp", "hi-lo", "phaser"], 2, p=[0.45, 0.27, 0.22, 0.06])
    first, second = (_siren_pitch(rng, time, kind) for kind in kinds)
    pitch_hz = np.where(time < rng.uniform(1, 16), first, second)
    orders = np.arange(1, 15)
    evenness = np.where(orders % 2, 1, log_uniform(rng, 0.05, 1))
    sound = harmonics(pitch_hz, evenness * orders ** -rng.uniform(0.5, 2))
    sound = resonate(rng, sound) + sound * rng.uniform(0.1, 1)
    return across_town(rng, passing(rng, sound, 25) if rng.random() < 0.5 else sound)


def air_raid_siren(rng: Generator) -> np.ndarray:
    """A motor that is switched on and off spins one rotor or two."""
    time, period_s = seconds(6), rng.uniform(4, 12)
    cycle = (time + rng.uniform(0, period_s)) % period_s
    up_s, top_hz = period_s * rng.uniform(0.35, 0.6), log_uniform(rng, 420, 1400)
    speed = np.exp(-np.maximum(cycle - up_s, 0) / rng.uniform(4, 10))
    speed -= (1 - speed.min()) * np.exp(-cycle / (up_s * rng.uniform(0.15, 0.3)))
    strengths = rng.uniform(0.3, 1, 12) * np.arange(1, 13) ** -rng.uniform(0.6, 1.8)
    sound = harmonics(top_hz * speed, strengths)
    if rng.random() < 0.5:
        sound += harmonics(top_hz * speed * rng.choice([0.75, 0.8, 0.833]), strengths)
    return _in_traffic(rng, across_town(rng, sound * speed**2))


def horn(rng: Generator) -> np.ndarray:
    """A car, ship or train: a steady note or chord, in one blast or several."""
    time, pitch_hz = seconds(log_uniform(rng, 0.4, 4)), log_uniform(rng, 110, 560)
    ratios = np.cumprod([1, *rng.uniform(1.15, 1.3, rng.choice([0, 1, 1, 2, 4]))])
    bend = 1 - rng.uniform(0, 0.06) * np.exp(-time / 0.04)
    strengths = rng.uniform(0.3, 1, 20) * np.arange(1, 21) ** -rng.uniform(0.2, 1.2)
    sound = np.sum([harmonics(pitch_hz * ratio * bend, strengths) for ratio in ratios], axis=0)
    sound *= _gate(rng, time, log_uniform(rng, 0.15, 4), rng.uniform(0.08, 0.4), 0)
    sound = resonate(rng, sound) + 0.3 * sound
    sound = across_town(rng, passing(rng, sound, 25) if rng.random() < 0.3 else sound)
    return _in_traffic(rng, sound)
