"""Embed windows of the corpus's clips, mixed as a track would hear them, for the wide head."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile

from edge.classify.tagger_features import RATE_HZ
from edge.events.message import ALARMS
from tools.recipes.starter_library import source_of
from tools.recipes.wide_classes import LABELS
from train.cores import on_all_cores
from train.sets.clip import make_clip
from train.tagger.windows import LEAST_NAMED_S, LEAST_OTHER_S, Surroundings
from train.tagger.yamnet import Yamnet

# A folder gives this many windows for the root of its clips, so that small ones are heard too.
_WINDOWS = {"train": 60, "synthetic": 25}
_ALARM_FACTOR, _AMBIENCE_FACTOR = 2, 6
_MOST_CLIPS = 500  # More would let speech and coughs outweigh the rest.
_BACKGROUNDS = {"ambience": 400, "ambience_voices": 40, "music": 60, "speech": 100}
_BACKGROUND_S = 15


class Windows(NamedTuple):
    embeddings: np.ndarray
    folders: np.ndarray  # The name of each window's folder.
    clips: np.ndarray  # And of its clip.


def corpus_windows(corpus: Path, yamnet: Yamnet) -> tuple[Windows, Windows]:
    """Those of the recorded training clips, and those of the synthetic ones."""
    surroundings = _surroundings(corpus)

    def embed(folder: Path) -> Windows:
        rng = np.random.default_rng([*f"{folder.parent.name}/{folder.name}".encode()])
        least_s = LEAST_NAMED_S if folder.name in LABELS else LEAST_OTHER_S
        draws = _draws(folder, _WINDOWS[folder.parent.name])
        embeddings, _ = yamnet(
            surroundings.window(clip, rng, least_s)
            for path, count in draws
            for clip in [make_clip(_read(path), RATE_HZ)] * count
            if clip
        )
        clips = np.array([path.stem for path, count in draws for _ in range(count)])
        return Windows(embeddings, np.full(len(clips), folder.name), clips)

    recorded, synthetic = (
        joined(on_all_cores(embed, sorted((corpus / split).iterdir()), f"Windows of {split}"))
        for split in _WINDOWS
    )
    return recorded, synthetic


def joined(parts: Iterable[Windows]) -> Windows:
    return Windows(*map(np.concatenate, zip(*parts, strict=True)))


def _draws(folder: Path, windows: int) -> list[tuple[Path, int]]:
    """How many windows each clip gives. Long clips, and those of a small source, give more."""
    paths, name = sorted(folder.glob("*.wav")), folder.name
    factor = _ALARM_FACTOR if name in ALARMS else _AMBIENCE_FACTOR if name == "ambience" else 1
    sources = Counter(map(source_of, paths))
    shares = np.sqrt([path.stat().st_size / sources[source_of(path)] for path in paths])
    total = round(windows * factor * min(len(paths), _MOST_CLIPS) ** 0.5)
    counts = np.random.default_rng(0).multinomial(total, shares / shares.sum())
    return [(path, count) for path, count in zip(paths, counts, strict=True) if count]


def _surroundings(corpus: Path) -> Surroundings:
    rng, backgrounds = np.random.default_rng(0), []
    for name, most in _BACKGROUNDS.items():
        paths = sorted((corpus / "train" / name).glob("*.wav"))
        chosen = rng.permutation(len(paths))[:most]
        backgrounds += [_read(paths[each], _BACKGROUND_S * RATE_HZ) for each in chosen]
    rooms = [_read(path) for path in sorted((corpus / "rooms/train").glob("*.wav"))]
    return Surroundings(backgrounds, rooms)


def _read(path: Path, most_samples: int = -1) -> np.ndarray:
    return soundfile.read(path, most_samples, dtype="float32")[0]
