"""Write scenes to tune the localiser on, from training clips only.

Each is OUT/<array>_<kind>_<n>.wav, with its answers in a .json file and <array>.toml beside it.
"""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import numpy as np
import soundfile
from typer import Option

from edge.commands.command_line import run_command
from edge.demo.sounds import RATE_HZ, hiss, seconds
from firmware_config.geometry import unit_vector
from tools.scenes import Room, Source, render
from train.sets.clip import Clip
from train.sets.folders import read_folder

KINDS = ("mild", "hard", "talkers", "moving")


def clips_by_class(roots: list[Path], classes: Sequence[str]) -> dict[str, list[Clip]]:
    return {
        name: [clip for root in roots for clip in read_folder(root / name, RATE_HZ)]
        for name in classes
    }


def stretch(
    clips: list[Clip], rng: np.random.Generator, longest_s: float, whole: bool
) -> np.ndarray:
    """One stretch of a clip, or with `whole` the clip over and over."""
    clip = clips[rng.integers(len(clips))]
    if whole:
        return np.resize(clip.samples, int(longest_s * RATE_HZ))
    which = rng.integers(len(clip.starts))
    return faded(
        clip.samples[clip.starts[which] : clip.stops[which]][: int(longest_s * RATE_HZ)], 48
    )


def faded(sound: np.ndarray, samples: int) -> np.ndarray:
    place = np.arange(len(sound))
    return sound * (np.minimum(place, place[::-1]) / samples).clip(max=1)


def plain_sound(rng: np.random.Generator) -> np.ndarray:
    """A click, a tone or a burst of noise."""
    if rng.random() < 0.5:
        return hiss(rng, rng.choice([0.02, 0.1, 1.0, 2.5]))
    tone = np.sin(2 * np.pi * 2 ** rng.uniform(9, 12) * seconds(rng.uniform(0.2, 1)))
    return faded(tone, rng.choice([2, 80, 400]))


def random_positions(shape: str, rng: np.random.Generator) -> np.ndarray:
    size_m = rng.uniform(0.03, 0.06) if rng.random() < 0.8 else rng.uniform(0.06, 0.25)
    if shape == "line":
        return np.outer(np.linspace(-size_m, size_m, rng.choice([2, 2, 4, 4, 8])), [0, 1, 0])
    if shape == "flat":
        count = rng.choice([3, 4, 6, 8, 16], p=[0.1, 0.5, 0.28, 0.08, 0.04])
        return size_m * unit_vector(np.arange(count) * 360 / count, 0)
    while True:
        positions = rng.uniform(-1, 1, (rng.choice([4, 4, 4, 5, 5, 8]), 3))
        extents = np.linalg.svd(positions - positions.mean(axis=0), compute_uv=False)
        if extents[2] > 0.5 * extents[0]:
            return positions * size_m * 1.2


def random_sources(
    kind: str, clips: dict[str, list[Clip]], flat: bool, rng: np.random.Generator
) -> list[Source]:
    long, first_s = kind in ("talkers", "moving"), rng.choice([0.0, 1.0], p=[0.3, 0.7])
    sources = []
    for slot_s in first_s + 4.5 * np.arange(1 if long else 3):
        counts = {"talkers": [1, 2, 2, 3, 3], "moving": [1]}.get(kind, [1, 1, 1, 2, 2, 2, 3])
        azimuth = rng.uniform(-180, 180)
        for _ in range(rng.choice(counts)):
            label = "speech" if kind == "talkers" else str(rng.choice(sorted(clips)))
            sound = stretch(clips[label], rng, 5.5 if long else 3, whole=long)
            if not long and rng.random() < 0.12:
                label, sound = "unknown", plain_sound(rng)
            azimuth = (azimuth + rng.uniform(40, 60 if long else 150) + 180) % 360 - 180
            usual = rng.uniform(0, 50) if flat else rng.uniform(-35, 45)
            source = Source(
                sound,
                onset_s=slot_s + rng.uniform(0, 0.5) * (slot_s > 0),
                azimuth_deg=azimuth,
                elevation_deg=usual if rng.random() < 0.92 else rng.uniform(50, 90),
                label=label,
                gain_db=rng.uniform(-4, 4),
                distance_m=rng.uniform(0.6, 2.1),
                speed_deg_s=rng.choice([-20.0, 20.0]) if kind == "moving" else 0.0,
            )
            sources.append(source)
    return sources


def random_room(kind: str, rng: np.random.Generator) -> Room:
    rt60_s, snr_db = rng.uniform(0.2, 0.45), rng.uniform(15, 40)
    if kind == "hard":
        rt60_s, snr_db = rng.uniform(0.45, 0.8), rng.uniform(5, 20 if rng.random() < 0.8 else 40)
    elif kind == "talkers":
        rt60_s, snr_db = rng.uniform(0.2, 0.6), rng.uniform(3, 30)
    elif kind == "mild" and rng.random() < 0.25:
        rt60_s, snr_db = 0.0, rng.uniform(5, 60)
    return Room(rt60_s, snr_db, rng.uniform([5, 5, 2.6], [10, 8, 4]), rng.uniform(1.0, 1.5))


def unmatched(audio: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Real microphones differ in gain and phase, and their board scatters high frequencies."""
    spectrum = np.fft.rfft(audio, axis=0)
    place, spread = np.linspace(0, 1, len(spectrum)), rng.uniform(0, 0.25)
    for channel in spectrum.T:
        knots = rng.normal(0, spread, 32).view(complex) * np.linspace(0.15, 1, 16)
        channel *= np.exp(np.interp(place, np.linspace(0, 1, 16), knots) + rng.normal(0, 0.1))
    audio = np.fft.irfft(spectrum, len(audio), axis=0)
    return audio * 0.5 / np.abs(audio).max()


def baffled(audio: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Bass bends round a real array's case, which makes the array seem larger than it is."""
    spectrum = np.fft.rfft(audio, axis=0)
    hz = np.fft.rfftfreq(len(audio), 1 / RATE_HZ)[:, None]
    growth = rng.uniform(0, 0.45) / (1 + (hz / rng.uniform(1000, 2500)) ** 4)
    spectrum += growth * (spectrum - spectrum.mean(axis=1, keepdims=True))
    return np.fft.irfft(spectrum, len(audio), axis=0)


def write_scenes(
    sounds: list[Path],
    out: Annotated[Path, Option()],
    classes: Annotated[str, Option(help="With commas between; must include speech.")],
    arrays: int = 24,
    seed: int = 0,
) -> None:
    """One scene of each kind for each of so many random arrays."""
    clips = clips_by_class(sounds, classes.split(","))
    out.mkdir(parents=True, exist_ok=True)
    for number in range(arrays):
        rng = np.random.default_rng([seed, number])
        shape = ("flat", "solid", "flat", "solid", "flat", "solid", "line")[number % 7]
        positions = random_positions(shape, rng)
        (out / f"{shape}{number}.toml").write_text(f"positions_m = {positions.tolist()}\n")
        for kind in KINDS if number % 11 == 0 else KINDS[:-1]:
            sources = random_sources(kind, clips, shape != "solid", rng)
            duration_s = max(each.truth()["offset"] for each in sources) + 1.8
            room = random_room(kind, rng)
            # A faint fan, which is part of the background and not among the answers.
            fan = Source(
                hiss(rng, duration_s), 0, rng.uniform(-180, 180), gain_db=-room.snr_db - 12
            )
            audio = render(
                positions, sources + [fan] * (rng.random() < 0.25), duration_s, room, number
            )
            stem = out / f"{shape}{number}_{kind}_0"
            audio = unmatched(audio, rng) if rng.random() < 0.5 else audio
            audio = baffled(audio, rng) if rng.random() < 0.35 else audio
            soundfile.write(stem.with_suffix(".wav"), audio, RATE_HZ)
            stem.with_suffix(".json").write_text(json.dumps([each.truth() for each in sources]))


if __name__ == "__main__":
    run_command(write_scenes)
