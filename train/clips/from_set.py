"""Cut a data set's lone events into clips, from which the any-array model learns."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
from scipy.signal import resample_poly

from edge.inference.manifest import UNKNOWN
from firmware_config.errors import EdgeError
from train.clips.library import Library
from train.progress import tracked
from train.sets.channel import read_first_microphone
from train.sets.clip import Clip, make_clip
from train.sets.layout import DataSet, Recording

_STEP_S = 0.02
_SHORTEST_S, _LONGEST_S = 0.1, 10.0
_ECHO_S = 0.15  # Kept after an event that silence follows.
_MOST_CLIPS_IN_A_CLASS = 2000  # Bounds memory.


def cut_libraries(
    data: DataSet, classes: Sequence[str] | None, rate_hz: int
) -> tuple[Library, Library]:
    """Training clips from the training split, and held-out ones from the validation split."""
    data.check_has_classes()
    training, held_out = (_cut(data, data.split(name), rate_hz) for name in ("train", "validation"))
    given = classes or [name for name in data.classes if name in training]
    names = tuple(name for name in dict.fromkeys(given) if name != UNKNOWN)
    if not (names and held_out) or not set(names) <= set(training):
        raise EdgeError(
            f"{data.root}: too few events sound alone to learn {', '.join(names) or 'any class'}; "
            f"its training split has {', '.join(training) or 'none'}"
        )

    def library(clips: dict[str, list[Clip]]) -> Library:
        others = [each for name, each in clips.items() if name not in names]
        return Library(names, [*([clips[name]] if name in clips else [] for name in names), others])

    return library(training), library(held_out)


def _cut(data: DataSet, recordings: Sequence[Recording], rate_hz: int) -> dict[str, list[Clip]]:
    clips: dict[str, list[Clip]] = {}
    order = np.random.default_rng(0).permutation(len(recordings))
    for recording in tracked([recordings[index] for index in order], "Clips"):
        samples, own_rate_hz = read_first_microphone(recording.audio, data.array)
        for class_index, start_s, stop_s in _lone_stretches(recording.spans):
            kept = clips.setdefault(data.classes[class_index], [])
            stretch = samples[round(start_s * own_rate_hz) : round(stop_s * own_rate_hz)]
            if len(stretch) and len(kept) < _MOST_CLIPS_IN_A_CLASS:
                mono = resample_poly(stretch, rate_hz, own_rate_hz)
                if clip := make_clip(mono, rate_hz, recording.audio):
                    kept.append(clip)
    return {name: each for name, each in clips.items() if each}


def _lone_stretches(spans: np.ndarray) -> Iterator[tuple[int, float, float]]:
    steps = np.rint(spans[:, :2] / _STEP_S).astype(int)
    sources = np.zeros(steps.max(initial=0) + 2, int)
    lone_class = sources - 1
    for (start, stop), class_index in zip(steps, spans[:, 2], strict=True):
        sources[start:stop] += 1
        lone_class[start:stop] = class_index
    lone_class[sources != 1] = -1
    edges = np.flatnonzero(np.diff(lone_class, prepend=-1))
    for start, stop in pairwise(edges):
        length_s = (stop - start) * _STEP_S
        if lone_class[start] >= 0 and length_s >= _SHORTEST_S:
            echo_s = _ECHO_S * (not sources[stop : stop + round(_ECHO_S / _STEP_S)].any())
            start_s = start * _STEP_S
            yield int(lone_class[start]), start_s, start_s + min(length_s + echo_s, _LONGEST_S)
