"""Read folders of clips (`<class>/<clip>`), and hold some out."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soundfile
from scipy.signal import resample_poly

from edge.inference.manifest import UNKNOWN
from firmware_config.errors import EdgeError

log = logging.getLogger(__name__)

_LEAST_CLIPS = 3
_HELD_OUT_SHARE = 0.1
_SLICE_S = 0.02
_LOUD_RANGE_DB = 23.0
_PAUSE_S = 0.3


@dataclass(frozen=True)
class Clip:
    """Mono audio with its long silences cut, and where each stretch of sound lies in it."""

    samples: np.ndarray
    starts: np.ndarray
    stops: np.ndarray


@dataclass(frozen=True)
class Library:
    """For each class, and last for `unknown`, the clips of each folder that teaches it."""

    classes: tuple[str, ...]
    folders: list[list[list[Clip]]]

    def draw(self, label: int, rng: np.random.Generator) -> Clip:
        """A small folder is drawn from more than its size says, since it adds variety."""
        folders = self.folders[label]
        weights = np.sqrt([len(clips) for clips in folders])
        clips = folders[rng.choice(len(folders), p=weights / weights.sum())]
        return clips[rng.integers(len(clips))]


def read_clip(path: Path, rate_hz: int) -> Clip | None:
    """None for a silent clip."""
    audio, file_rate_hz = soundfile.read(path, dtype="float32", always_2d=True)
    width = round(_SLICE_S * rate_hz)
    if not len(audio):
        return None
    # The loudest channel rather than the mean, in which spaced microphones would cancel.
    mono = np.nan_to_num(audio[:, audio.std(axis=0).argmax()])
    mono = resample_poly(mono - mono.mean(), rate_hz, file_rate_hz)
    slices = np.pad(mono, (0, -len(mono) % width)).reshape(-1, width)
    power = np.square(slices).mean(axis=1)
    if power.max() < 1e-12:
        return None
    loud = np.flatnonzero(power > power.max() * 10 ** (-_LOUD_RANGE_DB / 10))
    stretches = np.split(loud, np.flatnonzero(np.diff(loud) * _SLICE_S > _PAUSE_S) + 1)
    pause = round(_PAUSE_S / _SLICE_S)
    kept = [slices[each[0] : each[-1] + 1 + pause].ravel() for each in stretches]
    starts = np.cumsum([0, *map(len, kept)])[:-1]
    lengths = np.array([each[-1] + 1 - each[0] for each in stretches]) * width
    samples = np.concatenate(kept) / np.sqrt(power.max())
    return Clip(samples.astype(np.float32), starts, starts + lengths)


def read_folder(folder: Path, rate_hz: int) -> list[Clip]:
    clips = []
    for path in sorted(folder.rglob("*")):
        if path.is_dir() or path.name.startswith("."):
            continue
        try:
            clip = read_clip(path, rate_hz)
        except (soundfile.LibsndfileError, TypeError):  # The latter is for headerless .raw.
            log.warning("%s: skipped, as it is not audio in a known format", path)
            continue
        if clip is None:
            log.warning("%s: skipped, as it is silent", path)
        else:
            clips.append(clip)
    return clips


def read_libraries(
    roots: Sequence[Path], classes: Sequence[str] | None, rate_hz: int
) -> tuple[Library, Library]:
    """Training and held-out clips. Folders that are not among `classes` teach `unknown`."""
    folders = _class_folders(roots)
    names = tuple(dict.fromkeys(classes or sorted(folder.name for folder in folders)))
    names = tuple(name for name in names if name != UNKNOWN)
    if not names:
        raise EdgeError(f"{roots[0]}: no class to name; add a folder of clips for each class")
    training: list[list[list[Clip]]] = [[] for _ in range(len(names) + 1)]
    held_out: list[list[list[Clip]]] = [[] for _ in range(len(names) + 1)]
    for folder in folders:
        label = names.index(folder.name) if folder.name in names else len(names)
        clips = read_folder(folder, rate_hz)
        # Neighbours by name are often cut from one recording, so they are held out together.
        held = max(1, round(len(clips) * _HELD_OUT_SHARE)) if len(clips) >= _LEAST_CLIPS else 0
        if clips:
            training[label].append(clips[: len(clips) - held])
        if held:
            held_out[label].append(clips[-held:])
    for name, held_folders in zip(names, held_out, strict=False):
        if not held_folders:
            raise EdgeError(
                f"{', '.join(map(str, roots))}: class {name!r} needs a folder of that name "
                f"with at least {_LEAST_CLIPS} audible clips"
            )
    return Library(names, training), Library(names, held_out)


def _class_folders(roots: Sequence[Path]) -> list[Path]:
    folders = []
    for root in roots:
        found = sorted(each for each in root.glob("[!.]*") if each.is_dir())
        if not found:
            raise EdgeError(f"{root}: no class folders here; lay clips out as <class>/<clip>")
        folders += found
    return folders
