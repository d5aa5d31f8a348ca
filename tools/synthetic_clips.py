"""Write the synthetic clips that the starter model trains on beside the recorded ones."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import soundfile
from numpy.random import Generator
from scipy.signal import lfilter

from edge.command_line import run_command
from edge.demo.sounds import RATE_HZ, harmonics, knock, phone, seconds, siren
from train.clips.other_sounds import call, chirp, crackle, drone, log_uniform, ring, rub


def wail(rng: Generator) -> np.ndarray:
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


def shot(rng: Generator) -> np.ndarray:
    """A crack and a blast whose treble dies first, alone or in a burst."""
    time, decay_s = seconds(1.2), log_uniform(rng, 0.025, 0.22)
    blast = np.zeros(len(time))
    for pole, lasts in ((0.0, 0.6), (0.7, 1.0), (0.93, 1.3), (0.985, 1.6)):
        noise = lfilter([1], [1, -pole], rng.standard_normal(len(time)))
        blast += noise / noise.std() * np.exp(-time / decay_s / lasts) * rng.uniform(0.2, 1)
    blast *= 1 + rng.uniform(0, 3) * np.exp(-time / 0.008)
    blast = np.tanh(blast * log_uniform(rng, 0.2, 1.5))
    starts = np.arange(rng.choice([1, 1, 1, 3, 6, 12])) * int(rng.uniform(0.07, 0.2) * RATE_HZ)
    return sum(
        (np.pad(blast, (start, starts[-1] - start)) for start in starts[1:]),
        np.pad(blast, (0, starts[-1])),
    )


CLIPS: dict[str, tuple[Callable[[Generator], np.ndarray], int]] = {
    "siren": (lambda rng: siren(rng) if rng.random() < 0.4 else wail(rng), 70),
    "gunshot": (shot, 30),
    "phone": (phone, 24),
    "knock": (knock, 12),
    "call": (call, 900),
    "chirp": (chirp, 100),
    "drone": (drone, 300),
    "ring": (ring, 200),
    "rub": (rub, 300),
    "crackle": (crackle, 200),
}


def write_clips(out: Path, seed: int = 0) -> None:
    """Write OUT/<kind>/<n>.flac."""
    rng = np.random.default_rng(seed)
    for kind, (make, count) in CLIPS.items():
        (out / kind).mkdir(parents=True, exist_ok=True)
        for number in range(count):
            sound = make(rng)
            soundfile.write(out / kind / f"{number:04}.flac", sound / np.ptp(sound) * 0.9, RATE_HZ)


if __name__ == "__main__":
    run_command(write_clips)
