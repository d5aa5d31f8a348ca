"""The corpus as the starter learns from it."""

import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
import soundfile

from train.clips.library import Library
from train.clips.training import RATE_HZ
from train.cores import on_all_cores
from train.sets.clip import Clip, make_clip, whole_clip

CLASSES = (
    *("speech", "dog", "baby_cry", "siren", "gunshot", "chainsaw", "rooster", "knock", "doorslam"),
    *("cough", "laughter", "phone", "glass_break", "smoke_alarm", "scream", "drone"),
)
BACKGROUNDS = ("ambience", "ambience_voices", "music")
# A listener too takes some explosions for shots, and a cry may have slipped past the screening.
_LIKE_A_CLASS = ("explosion/*", "ambience_voices/raw_cries_*")
# Short and varied classes need more examples, and those with few clips are soon worn out.
_EMPHASIS = {"gunshot": 2.6, "siren": 2.2, "chainsaw": 1.8, "glass_break": 1.7, "baby_cry": 1.2}
_EMPHASIS |= {"dog": 1.2, "phone": 0.7, "smoke_alarm": 0.7, "drone": 0.4, "scream": 0.5}
# These are easily taken for an alarm and have few clips, so they are drawn so many times as often.
_NEAR_MISSES = {"cat": 8, "crow": 5, "hen": 5, "fireworks": 2, "thunder": 2, "other_clap": 2}
_NEAR_MISSES |= dict.fromkeys(("bird", "frog", "sheep", "pig", "other_animal", "car_horn"), 3)


def read_corpus(corpus: Path, split: str) -> Library:
    """A class's clips are grouped by source, so that a large source does not drown the rest."""
    by_name = _read_folders(corpus / split)
    backgrounds = [group for name in BACKGROUNDS for group in by_source(by_name.get(name, []))]
    repeats = _NEAR_MISSES if split == "train" else {}
    others = [
        clips
        for name, clips in by_name.items()
        for _ in range(0 if name in CLASSES else repeats.get(name, 1))
    ]
    synthetic = defaultdict(list)
    for name, clips in _read_folders(corpus / "synthetic").items() if split == "train" else ():
        synthetic[CLASSES.index(name) if name in CLASSES else len(CLASSES)].append(clips)
    folders = [by_source(by_name.get(name, [])) for name in CLASSES]
    rooms = sorted((corpus / "rooms" / split).iterdir())
    return Library(
        CLASSES,
        [*(own or synthetic.get(label, []) for label, own in enumerate(folders)), others],
        synthetic=dict(synthetic),
        backgrounds=backgrounds,
        emphasis=_EMPHASIS,
        rooms=[soundfile.read(path, dtype="float32")[0] for path in rooms],
    )


def _read_folders(root: Path) -> dict[str, list[Clip]]:
    folders = sorted(path for path in root.iterdir() if path.is_dir())
    read = zip(folders, on_all_cores(_read_folder, folders, "Clips"), strict=True)
    return {folder.name: clips for folder, clips in read if clips}


def _read_folder(folder: Path) -> list[Clip]:
    """In half precision, which halves the memory that the corpus takes."""
    make = whole_clip if folder.name in BACKGROUNDS else make_clip
    paths = sorted(folder.glob("*.wav"))
    clips = (make(soundfile.read(path, dtype="float32")[0], RATE_HZ, path) for path in paths)
    return [replace(each, samples=each.samples.astype(np.float16)) for each in clips if each]


def source_of(path: Path) -> str:
    """The corpus names a file <source>_<recording>-<digest>, and numbers its pieces."""
    return re.sub(r"_[^_]*-[0-9a-f]{8}(_\d+)?$", "", path.stem)


def by_source(clips: list[Clip]) -> list[list[Clip]]:
    groups = defaultdict(list)
    for clip in clips:
        groups[clip.path and source_of(clip.path)].append(clip)
    return list(groups.values())


def is_unlike_a_class(clip: Clip) -> bool:
    """Whether naming it would be a clear fault."""
    return clip.path is not None and not any(map(clip.path.match, _LIKE_A_CLASS))
