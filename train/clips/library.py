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
_SYNTHETIC_SHARE, _SYNTHETIC_UNKNOWN_SHARE = 0.3, 0.45
_HELD_OUT_SHARE = 0.15
_COMPARED_SAMPLES = 6000
_SAME_CORRELATION, _SAME_LENGTH = 0.98, 0.9


@dataclass(frozen=True)
class Library:
    """For each class, and last for `unknown`, the clips of each folder that teaches it."""

    classes: tuple[str, ...]
    folders: list[list[list[Clip]]]
    synthetic: dict[int, list[list[Clip]]] = field(default_factory=dict)

    def draw(self, label: int, rng: np.random.Generator) -> Clip:
        """A small folder is drawn from more than its size says, since it adds variety."""
        folders = self.folders[label]
        share = _SYNTHETIC_SHARE if label < len(self.classes) else _SYNTHETIC_UNKNOWN_SHARE
        if label in self.synthetic and rng.random() < share:
            folders = self.synthetic[label]
        weights = np.sqrt([len(clips) for clips in folders])
        clips = folders[rng.choice(len(folders), p=weights / weights.sum())]
        return clips[rng.integers(len(clips))]


def read_libraries(
    roots: Sequence[Path], classes: Sequence[str] | None, rate_hz: int
) -> tuple[Library, Library]:
    """Training and held-out clips. Folders that are not among `classes` teach `unknown`."""
    folders = class_folders(roots)
    given = map(class_name, classes or sorted(folder.name for folder in folders))
    names = tuple(name for name in dict.fromkeys(given) if name != UNKNOWN)
    if not names:
        raise EdgeError(f"{roots[0]}: no class to name; add a folder of clips for each class")
    by_label = _read_by_label(folders, names, rate_hz)
    for name, own in zip(names, by_label, strict=False):
        if (most := max(map(len, own), default=0)) < _LEAST_CLIPS:
            raise EdgeError(
                f"{', '.join(map(str, roots))}: class {name!r} needs a folder of that name with at "
                f"least {_LEAST_CLIPS} different audible clips, and has {most}; ten are better"
            )
    _refuse_a_clip_in_two_classes(by_label)
    by_label[-1] = by_label[-1] or [other_clips()]
    parts = [[_hold_out(clips) for clips in own] for own in by_label]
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
