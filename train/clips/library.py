"""The clips that teach each class, and those that are held out."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np

from edge.inference.manifest import UNKNOWN
from firmware_config.errors import EdgeError
from train.clips.other_sounds import other_clips
from train.cores import on_all_cores
from train.sets.clip import Clip
from train.sets.folders import class_folders, class_name, read_folder

_LEAST_CLIPS = 3
_SYNTHETIC_SHARE = 0.3  # More adds variety, and teaches more of what real sounds are not like.
_HARD_SHARE = 0.3  # More removes false names faster, and wears the few hard clips out.
_TALK, _TALK_SHARE = "speech", 0.2
_HELD_OUT_SHARE = 0.15
_COMPARED_SAMPLES = 6000
_SAME_CORRELATION, _SAME_LENGTH = 0.98, 0.9


@dataclass(frozen=True)
class Library:
    """For each class, and last for `unknown`, the clips of each folder that teaches it."""

    classes: tuple[str, ...]
    folders: list[list[list[Clip]]]
    synthetic: dict[int, list[list[Clip]]] = field(default_factory=dict)
    backgrounds: list[list[Clip]] = field(default_factory=list)  # Continuous, and of no class.
    hard_negatives: list[Clip] = field(default_factory=list)  # That an earlier model named.
    rooms: list[np.ndarray] = field(default_factory=list)  # Measured one-channel responses.
    emphasis: dict[str, float] = field(
        default_factory=dict
    )  # How often a class is drawn, if not 1.

    @property
    def has_recorded_unknown(self) -> bool:
        """If not, synthetic sounds stand in, and some of them may well be like a class."""
        return any(clips[0].path for clips in self.folders[-1])

    def draw(self, label: int, rng: np.random.Generator) -> Clip:
        is_unknown, folders = label == len(self.classes), self.folders[label]
        if is_unknown and self.hard_negatives and rng.random() < _HARD_SHARE:
            folders = [self.hard_negatives]
        elif label in self.synthetic and rng.random() < _SYNTHETIC_SHARE:
            folders = self.synthetic[label]
        return _draw_from(folders, rng)

    def draw_background(self, rng: np.random.Generator, length: int) -> tuple[int, np.ndarray]:
        """A label, and so many samples of ambience or talk. Short clips are joined."""
        label = unknown = len(self.classes)
        talk = self.classes.index(_TALK) if _TALK in self.classes else unknown
        if self.folders[talk] and rng.random() < _TALK_SHARE:
            label = talk
        elif not (self.backgrounds or self.folders[unknown]):
            label = next(each for each in range(unknown) if self.folders[each])
        folders = self.backgrounds if label == unknown and self.backgrounds else self.folders[label]
        parts = []
        while length > 0:
            samples = _draw_from(folders, rng).samples
            start = rng.integers(max(1, len(samples) - length))
            parts.append(samples[start : start + length])
            length -= len(parts[-1])
        return label, np.concatenate(parts, dtype=np.float32)


def _draw_from(folders: list[list[Clip]], rng: np.random.Generator) -> Clip:
    """A small folder is drawn from more than its size says, since it adds variety."""
    bounds = np.sqrt([len(clips) for clips in folders]).cumsum()
    clips = folders[bounds.searchsorted(rng.random() * bounds[-1])]
    return clips[rng.integers(len(clips))]


def read_libraries(
    roots: Sequence[Path],
    classes: Sequence[str] | None,
    rate_hz: int,
    kept: Sequence[str] | None = None,
) -> tuple[Library, Library]:
    """Training and held-out clips. Folders that are not among `classes` teach `unknown`.

    `kept` is given for a model that keeps its classes. They come first, and need no clips. Then
    every clip of `unknown` is trained on, as each may be an alert that must not recur.
    """
    folders = class_folders(roots)
    given = map(class_name, classes or sorted(folder.name for folder in folders))
    names = tuple(name for name in dict.fromkeys([*(kept or ()), *given]) if name != UNKNOWN)
    if not names and kept is None:
        raise EdgeError(f"{roots[0]}: no class to name; add a folder of clips for each class")
    by_label = _read_by_label(folders, names, rate_hz)
    if not any(by_label):
        raise EdgeError(f"{roots[0]}: holds no audible clip; lay clips out as <class>/<clip>")
    for name, own in zip(names, by_label, strict=False):
        if (most := max(map(len, own), default=0)) < _LEAST_CLIPS and name not in (kept or ()):
            raise EdgeError(
                f"{', '.join(map(str, roots))}: class {name!r} needs a folder of that name with at "
                f"least {_LEAST_CLIPS} different audible clips, and has {most}; ten are better"
            )
    _refuse_a_clip_in_two_classes(by_label)
    parts = [[_hold_out(clips) for clips in own] for own in by_label]
    if not by_label[-1]:
        parts[-1] = [_hold_out(other_clips())]
    elif kept is not None:
        parts[-1] = [(clips, clips) for clips in by_label[-1]]
    training, held_out = ([[p[side] for p in own if p[side]] for own in parts] for side in (0, 1))
    return Library(names, training), Library(names, held_out)


def with_synthetic(library: Library, roots: Sequence[Path], rate_hz: int) -> Library:
    by_label = _read_by_label(class_folders(roots), library.classes, rate_hz)
    return replace(library, synthetic={label: own for label, own in enumerate(by_label) if own})


def _read_by_label(
    folders: Sequence[Path], names: Sequence[str], rate_hz: int
) -> list[list[list[Clip]]]:
    by_label: list[list[list[Clip]]] = [[] for _ in range(len(names) + 1)]
    read = on_all_cores(partial(read_folder, rate_hz=rate_hz), folders, "Clips")
    for folder, clips in zip(folders, read, strict=True):
        name = class_name(folder.name)
        if clips:
            by_label[names.index(name) if name in names else -1].append(clips)
    return by_label


def _hold_out(clips: list[Clip]) -> tuple[list[Clip], list[Clip]]:
    """Neighbours by name are often cut from one recording, so they are held out together."""
    held = max(1, round(len(clips) * _HELD_OUT_SHARE)) if len(clips) >= _LEAST_CLIPS else 0
    return clips[: len(clips) - held], clips[len(clips) - held :]


def _refuse_a_clip_in_two_classes(by_label: list[list[list[Clip]]]) -> None:
    """By waveform, so that a copy at another gain, rate or bit depth is found too."""
    earlier: list[Clip] = []
    earlier_starts = np.empty((0, _COMPARED_SAMPLES), np.float32)
    for own in filter(None, by_label):
        clips = [clip for folder in own for clip in folder]
        starts = np.array([np.resize(clip.samples, _COMPARED_SAMPLES) for clip in clips])
        starts /= np.linalg.norm(starts, axis=1, keepdims=True)
        for new, old in np.argwhere(np.abs(starts @ earlier_starts.T) > _SAME_CORRELATION):
            shorter, longer = sorted(len(each.samples) for each in (clips[new], earlier[old]))
            if shorter > _SAME_LENGTH * longer:
                raise EdgeError(
                    f"{clips[new].path}: is the same sound as {earlier[old].path}, "
                    "which is in another class; remove one of them"
                )
        earlier, earlier_starts = earlier + clips, np.vstack([earlier_starts, starts])
