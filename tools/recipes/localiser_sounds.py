"""The sounds of the localiser's scenes: training clips, plain signals, and what is no source."""

from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np

from edge.demo.sounds import RATE_HZ, harmonics, hiss, seconds
from firmware_config.errors import EdgeError
from firmware_config.geometry import SPEED_OF_SOUND_M_S
from train.sets.clip import Clip
from train.sets.folders import read_clip, read_folder, visible_files

_AMBIENT = ("ambience", "rain", "water", "wind", "bird", "insect", "vehicle", "music", "helicopter")
_URGENT = ("gunshot", "glass_break", "siren", "baby_cry", "chainsaw", "dog", "knock", "doorslam")


class Sounds:
    """Folders of clips, one for each class, and a folder of measured rooms."""

    def __init__(self, roots: Sequence[Path], rooms: Path) -> None:
        self._paths: dict[str, list[Path]] = defaultdict(list)
        for root in roots:
            for path in visible_files(root):
                self._paths[path.relative_to(root).parts[0]].append(path)
        self._rooms = list(visible_files(rooms))
        if not (self._rooms and {"speech", "ambience"} <= set(self._paths)):
            raise EdgeError("give measured rooms, and sounds with the classes speech and ambience")

    def room(self, rng: np.random.Generator) -> np.ndarray:
        return _draw(self._rooms, rng).samples

    def event(self, rng: np.random.Generator) -> np.ndarray:
        if (case := rng.random()) < 0.12:
            return plain_sound(rng)
        names = ["speech"] if case < 0.25 else _URGENT if case < 0.65 else sorted(self._paths)
        return stretch([self._clip(names, rng)], rng, 3, whole=False)

    def talk(self, duration_s: float, rng: np.random.Generator) -> np.ndarray:
        parts: list[np.ndarray] = []
        while sum(map(len, parts)) < duration_s * RATE_HZ:
            part = stretch([self._clip(["speech"], rng)], rng, duration_s, whole=False)
            parts.append(np.pad(part / part.std(), (0, int(rng.integers(RATE_HZ // 5)))))
        return faded(np.concatenate(parts)[: int(duration_s * RATE_HZ)], 48)

    def ambience(self, duration_s: float, rng: np.random.Generator) -> np.ndarray:
        samples = self._clip(["ambience"] if rng.random() < 0.5 else _AMBIENT, rng).samples
        there_and_back = np.append(samples, samples[::-1])
        return np.resize(there_and_back, int(duration_s * RATE_HZ))

    def _clip(self, names: Sequence[str], rng: np.random.Generator) -> Clip:
        return _draw(self._paths[rng.choice([each for each in names if each in self._paths])], rng)


def _draw(paths: list[Path], rng: np.random.Generator) -> Clip:
    return _read(paths[rng.integers(len(paths))]) or _draw(paths, rng)


@lru_cache(200)
def _read(path: Path) -> Clip | None:
    return read_clip(path, RATE_HZ)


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
    tone = np.sin(2 * np.pi * 2 ** rng.uniform(8.5, 12) * seconds(rng.uniform(0.2, 1)))
    return faded(tone, rng.choice([2, 80, 400]))


def tick(rng: np.random.Generator) -> np.ndarray:
    return machine(0.04, rng) * np.exp(-seconds(0.04) / rng.uniform(0.002, 0.015))


def pulses(duration_s: float, rng: np.random.Generator) -> np.ndarray:
    """Noise that comes and goes, as syllables do."""
    gates = np.repeat(np.append(True, rng.random(int(duration_s * 10)) < 0.5), RATE_HZ // 10)
    return hiss(rng, duration_s) * gates[: int(duration_s * RATE_HZ)]


def machine(duration_s: float, rng: np.random.Generator) -> np.ndarray:
    """Steady noise of some colour, perhaps with the harmonics of a motor."""
    noise = hiss(rng, duration_s)
    hz = np.fft.rfftfreq(len(noise), 1 / RATE_HZ)
    colour = hz.clip(100) ** -rng.uniform(0, 1) / (1 + (hz / 2 ** rng.uniform(9.5, 14)) ** 2)
    noise = np.fft.irfft(np.fft.rfft(noise) * colour, len(noise))
    if rng.random() < 0.6:
        return noise
    strengths = rng.random(rng.integers(3, 40))
    pitch_hz = np.full(len(noise), 2 ** rng.uniform(5.5, 9.5))
    motor = harmonics(pitch_hz, strengths / np.arange(1, len(strengths) + 1))
    return noise / noise.std() + motor / motor.std() * 10 ** rng.uniform(-0.5, 1)


def rain_on_the_housing(
    positions_m: np.ndarray, samples: int, drops_per_s: float, rng: np.random.Generator
) -> np.ndarray:
    """(samples, microphones). Each drop rings briefly, just above the board, at up to 1."""
    audio, time_s = np.zeros((samples, len(positions_m))), seconds(0.02)[:, None]
    reach_m = np.abs(positions_m).max() * rng.uniform(1, 2)
    height_m = positions_m[:, 2].max() + rng.uniform(0.005, 0.05)
    for start in rng.integers(0, samples - len(time_s), int(drops_per_s * samples / RATE_HZ)):
        place_m = np.append(rng.uniform(-reach_m, reach_m, 2), height_m)
        paths_m = np.linalg.norm(positions_m - place_m, axis=1)
        since_s = (time_s - paths_m / SPEED_OF_SOUND_M_S).clip(0)
        ring = np.sin(2 * np.pi * rng.uniform(800, 6000) * since_s)
        ring *= np.exp(-since_s / rng.uniform(0.0005, 0.003)) * paths_m.min() / paths_m
        audio[start : start + len(time_s)] += ring * 10 ** rng.uniform(-1.2, 0)
    return audio


def with_glitches(audio: np.ndarray, noise_rms: float, rng: np.random.Generator) -> np.ndarray:
    """A DC offset, and about one click or dropout a second on all channels."""
    audio = audio + noise_rms * rng.uniform(0, 20)
    for start in rng.integers(0, len(audio), len(audio) // RATE_HZ):
        if rng.random() < 0.5:
            audio[start : start + int(2 ** rng.uniform(1, 10))] = 0
        else:
            audio[start : start + rng.integers(1, 4)] += noise_rms * 10 ** rng.uniform(1, 2.5)
    return audio


def unmatched(audio: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Real microphones differ in gain and phase, and their board scatters high frequencies."""
    spectrum = np.fft.rfft(audio, axis=0)
    place, spread = np.linspace(0, 1, len(spectrum)), rng.uniform(0, 0.3)
    gain_spread = rng.choice([0.1, 0.3], p=[0.8, 0.2])
    for channel in spectrum.T:
        knots = rng.normal(0, spread, 32).view(complex) * np.linspace(0.15, 1, 16)
        channel *= np.exp(
            np.interp(place, np.linspace(0, 1, 16), knots) + rng.normal(0, gain_spread)
        )
    return np.fft.irfft(spectrum, len(audio), axis=0)


def baffled(audio: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Bass bends round a real array's case, which makes the array seem larger than it is."""
    spectrum = np.fft.rfft(audio, axis=0)
    hz = np.fft.rfftfreq(len(audio), 1 / RATE_HZ)[:, None]
    growth = rng.uniform(0, 0.45) / (1 + (hz / rng.uniform(1000, 2500)) ** 4)
    spectrum += growth * (spectrum - spectrum.mean(axis=1, keepdims=True))
    return np.fft.irfft(spectrum, len(audio), axis=0)
