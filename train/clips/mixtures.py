"""What one track hears, before the room: sounds in turn, over a background, and beside a rival."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from edge.inference.manifest import ModelDescription
from train.clips import augment
from train.clips.library import Library
from train.sets.clip import Clip

_UNKNOWN_SHARE = 0.32  # More gives fewer false names, and leaves less time for the classes.
_WARPED_SHARE = 0.03
_OCTAVES, _UNKNOWN_OCTAVES = 0.33, 0.6
_ELSEWHERE_SHARE = 0.35
_ALONE_SHARE, _BACKGROUND_ONLY_SHARE = 0.53, 0.12  # The rest is a sound over a background.
_FOLLOWED_SHARE, _OUTLASTED_SHARE = 0.2, 0.15
_LONGEST_SOUND_SHARE = 0.65  # Of the longest example.
_HANG_STEPS, _FREE_STEPS = 2, 2  # After a sound its class stays on, and may then fall as it likes.
_FIRST_WEIGHTS = (0.1, 0.4, 0.8)  # A sound cannot be told from its first steps.
_USUAL_STEPS = 10
_CLASS_WEIGHT = 1.6  # On a class's own steps, which are few. More raises every activity.


class Sound(NamedTuple):
    samples: np.ndarray  # At its level in the mixture.
    start: int  # From the track's first step. A background starts before that.
    label: int

    @property
    def stop(self) -> int:
        return self.start + len(self.samples)


@dataclass
class Mixture:
    steps: int
    sounds: list[Sound]
    background: Sound | None = None  # From the same direction.
    rival: Sound | None = None
    surround: np.ndarray | None = field(default=None, repr=False)  # From all sides.


class Mixtures:
    """With `varied` off, clips keep their own pitch, speed and colour."""

    def __init__(
        self,
        library: Library,
        description: ModelDescription,
        rng: Generator,
        lead: int,
        varied: bool,
    ) -> None:
        """`lead` samples are rendered before the first step, to take the noise floor from."""
        self._library, self._rng, self._lead, self._varied = library, rng, lead, varied
        self._unknown, self._rate_hz = len(library.classes), description.front_end.sample_rate_hz
        self._step = description.step_frames * description.front_end.hop_samples
        self._present = [label for label in range(self._unknown) if library.folders[label]]
        emphasis = [library.emphasis.get(library.classes[label], 1.0) for label in self._present]
        self._shares = np.divide(emphasis, sum(emphasis))
        self._most_steps = description.memory_steps
        self._longest = int(self._most_steps * self._step * _LONGEST_SOUND_SHARE)

    def draw(self) -> Mixture:
        rng, kind = self._rng, self._rng.random()
        if kind < _ALONE_SHARE:
            mixture = self.alone(followed=rng.random() < _FOLLOWED_SHARE)
        elif kind < _ALONE_SHARE + _BACKGROUND_ONLY_SHARE:
            mixture = Mixture(self._most_steps, [], self._background(self._most_steps, 0))
            if rng.random() < 0.5:
                mixture.rival = self._background(mixture.steps, rng.uniform(-10, 4))
        else:
            mixture = self._over_a_background()
        return mixture

    def alone(self, followed: bool = False) -> Mixture:
        """A track that begins with a sound."""
        label = self._draw_label()
        rng, samples = self._rng, self._sound(label)
        # A track is fed from just before its onset, or later if it was found late.
        start = int(rng.uniform(-0.25, 0.9) * self._step) if len(samples) > 4000 else 1024
        sounds = [Sound(samples, start, label)]
        if followed:
            start += int(rng.uniform(0.5 * len(samples), len(samples) + 0.4 * self._rate_hz))
            label = self._draw_label()
            sounds.append(Sound(self._sound(label) * _gain(rng.uniform(-12, 20)), start, label))
        mixture = self._mixture(sounds, rng.uniform(1.5, 4))
        kind = rng.random()
        if kind < 0.3:
            start = int(rng.uniform(-0.5, 0.6) * min(len(samples), self._rate_hz))
            rival = self._sound(self._draw_label()) * _gain(rng.uniform(-14, 7))
            mixture.rival = Sound(rival, max(0, start), self._unknown)
        elif kind < 0.62:
            mixture.rival = self._background(mixture.steps, rng.uniform(-22, -2))
        if rng.random() < 0.2:
            surround = self._background(mixture.steps, rng.uniform(-25, -6), steady=True)
            mixture.surround = surround.samples
        return mixture

    def plain(self, clip: Clip) -> Mixture:
        """This clip as it is, as a sound of no class."""
        sound = Sound(_at_unit_rms(clip.samples), self._step // 2, self._unknown)
        return self._mixture([sound], _HANG_STEPS)

    def targets(self, mixture: Mixture) -> tuple[np.ndarray, np.ndarray]:
        """Each output's activity at each step, and how much the loss there counts."""
        shape = (mixture.steps + _HANG_STEPS + _FREE_STEPS, self._unknown + 1)
        active, weights = np.zeros(shape, np.float32), np.ones(shape, np.float32)
        background, spans = mixture.background, []
        for sound in [*filter(None, [background]), *mixture.sounds]:
            first = max(0, sound.start // self._step)
            stop = sound.stop // self._step + 1 + _HANG_STEPS
            if not background and sound is mixture.sounds[-1]:
                stop = max(stop, mixture.steps)  # Nothing follows but its own echo.
            spans.append((sound, first, stop))
            weights[stop : stop + _FREE_STEPS, sound.label] = 0
        for sound, first, stop in spans:
            active[first:stop, sound.label] = 1
            weights[first:stop, sound.label] = 1 if sound.label == self._unknown else _CLASS_WEIGHT
            for step, weight in zip(range(first, mixture.steps), _FIRST_WEIGHTS, strict=False):
                weights[step, sound.label] *= weight
        for sound, first, stop in spans[bool(background) :]:
            # A short sound has few steps, and would otherwise count for less than a long one.
            weights[first:stop] *= np.clip((_USUAL_STEPS / (stop - first)) ** 0.5, 0.6, 1.5)
            if background and first < len(_FIRST_WEIGHTS) and background.label != sound.label:
                weights[:stop, background.label] = 0  # It was never heard on its own.
        return active[: mixture.steps], weights[: mixture.steps]

    def _over_a_background(self) -> Mixture:
        rng, label = self._rng, self._draw_label()
        is_outlasted = rng.random() < _OUTLASTED_SHARE  # The background begins during the sound.
        is_first = is_outlasted or rng.random() < 0.2
        start_steps = rng.uniform(0, 1) if is_first else rng.uniform(3, 14)
        sound = Sound(self._sound(label), int(start_steps * self._step), label)
        mixture = self._mixture([sound], rng.uniform(3, 14 if is_first else 10))
        level_db = -rng.uniform(2, 26)
        mixture.background = self._background(mixture.steps, level_db)
        if is_outlasted:
            late = int(rng.uniform(0.3, 1) * min(sound.stop, (mixture.steps - 1) * self._step))
            mixture.background = mixture.background._replace(start=late)
        if rng.random() < 0.4:
            mixture.rival = self._background(mixture.steps, level_db + rng.uniform(-10, 2))
        return mixture

    def _mixture(self, sounds: list[Sound], tail_steps: float) -> Mixture:
        stop = max(sound.stop for sound in sounds)
        steps = min(int(stop / self._step + tail_steps), self._most_steps)
        later = [each for each in sounds[1:] if each.start < (steps - 1) * self._step]
        return Mixture(steps, [sounds[0], *later])

    def _draw_label(self) -> int:
        has_unknown = self._library.folders[self._unknown]
        if not self._present or (has_unknown and self._rng.random() < _UNKNOWN_SHARE):
            return self._unknown
        return int(self._rng.choice(self._present, p=self._shares))

    def _sound(self, label: int) -> np.ndarray:
        """At unit RMS."""
        rng, library, unknown = self._rng, self._library, self._unknown
        if not self._varied:
            return _at_unit_rms(augment.excerpt(library.draw(label, rng), rng, self._longest))
        octaves = rng.triangular(-1, 0, 1) * (_UNKNOWN_OCTAVES if label == unknown else _OCTAVES)
        if label == unknown and rng.random() < _WARPED_SHARE and self._present:
            # A named sound at a wholly different speed is a near miss, which sharpens the class.
            label, octaves = rng.choice(self._present), rng.choice([-1, 1]) * rng.uniform(1.2, 1.8)
        speed = 2.0**octaves
        sound = augment.excerpt(library.draw(label, rng), rng, int(self._longest * speed))
        if rng.random() < _ELSEWHERE_SHARE:
            sound = augment.recorded_elsewhere(sound, rng, self._rate_hz)
        return _at_unit_rms(
            augment.replayed(augment.degrade(sound, rng), speed, rng, self._rate_hz)
        )

    def _background(self, steps: int, level_db: float, steady: bool = False) -> Sound:
        """Continuous sound. Some of it is already there while the noise floor is taken."""
        rng = self._rng
        start = -self._lead if steady or rng.random() < 0.6 else 0
        length = (steps + 1) * self._step - start
        speed = 2.0 ** rng.triangular(-_OCTAVES, 0, _OCTAVES) if self._varied else 1.0
        label, samples = self._library.draw_background(rng, int(length * speed))
        if self._varied:
            samples = augment.replayed(samples, speed, rng, self._rate_hz)
        return Sound(_at_unit_rms(samples) * _gain(level_db), start, label)


def add_sounds(sounds: list[Sound], lead: int, length: int) -> np.ndarray:
    """`length` samples, from `lead` before the track's first step."""
    audio = np.zeros(length, np.float32)
    for sound in sounds:
        place = audio[lead + sound.start :][: len(sound.samples)]
        place += sound.samples[: len(place)]
    return audio


def _gain(level_db: float) -> float:
    return float(10 ** (level_db / 20))


def _at_unit_rms(sound: np.ndarray) -> np.ndarray:
    return sound * float(len(sound) ** 0.5 / (np.linalg.norm(sound) + 1e-9))
