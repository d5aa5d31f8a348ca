"""Turn a user's clips into labelled embeddings."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from edge.classify.tagger_features import RATE_HZ, WINDOW_SAMPLES
from train.clips.library import Library
from train.cores import on_all_cores
from train.sets.clip import Clip, read_pieces
from train.tagger.windows import LEAST_NAMED_S, LEAST_OTHER_S, Surroundings, sliding_windows
from train.tagger.yamnet import Yamnet

# At full effort. More of each learns better, and takes longer.
_WINDOWS_A_CLASS, _MOST_CLASS_WINDOWS = 1500, 15_000
_OTHER_WINDOWS, _SLIDING_WINDOWS = 4000, 10_000
_LEAST_HOP_SAMPLES = 640
_VARIED_SHARE = 0.4  # More allows for other recorders, and blurs what ten clips can teach.
_JOB_WINDOWS = 100
_PIECE_S = 60


class Heard(NamedTuple):
    embeddings: np.ndarray
    labels: np.ndarray  # As in the library, where the last is `unknown`.
    is_mistake: np.ndarray  # Whether it is a recording that the user says is of no class.


class Embedder:
    def __init__(self, backbone: bytes, seed: int) -> None:
        self._yamnet, self._seed = Yamnet(backbone), seed
        self.classifier = self._yamnet.classifier

    def library(self, library: Library, effort: float) -> Heard:
        """Each clip in many rooms and noises, and the recordings of no class also as they are."""
        unknown = len(library.classes)
        others = [clip for folder in library.folders[unknown] for clip in folder]
        surroundings = Surroundings([clip.samples for clip in others if clip.path])
        per_class = min(_WINDOWS_A_CLASS, _MOST_CLASS_WINDOWS / max(1, unknown))
        labels = [
            label
            for label, count in enumerate([per_class] * unknown + [_OTHER_WINDOWS])
            for _ in range(int(count * effort / _JOB_WINDOWS) + 1)
            if library.folders[label]
        ]

        def mixed(job: int) -> Heard:
            rng, label = np.random.default_rng([self._seed, job]), labels[job]
            clips = [library.draw(label, rng) for _ in range(_JOB_WINDOWS)]
            least_s = LEAST_OTHER_S if label == unknown else LEAST_NAMED_S
            embeddings, _ = self._yamnet(
                surroundings.window(each, rng, least_s, rng.random() < _VARIED_SHARE)
                for each in clips
            )
            is_mistake = [label == unknown and clip.path is not None for clip in clips]
            return Heard(embeddings, np.full(len(clips), label), np.array(is_mistake))

        recorded = [clip for clip in others if clip.path]
        pieces = Counter(clip.path for clip in recorded)
        samples = sum(len(clip.samples) + WINDOW_SAMPLES for clip in recorded)
        hop = max(_LEAST_HOP_SAMPLES, round(samples / (_SLIDING_WINDOWS * effort)))

        def as_it_is(clip: Clip) -> Heard:
            # A clip has lost its quiet parts, and the wrong name may have been given to those.
            is_a_file = clip.path and pieces[clip.path] == 1
            parts = (
                read_pieces(clip.path, _PIECE_S, RATE_HZ)
                if clip.path and is_a_file
                else [clip.samples]
            )
            embeddings, _ = self._yamnet(sliding_windows(np.concatenate([*parts]), hop))
            count = len(embeddings)
            return Heard(embeddings, np.full(count, unknown), np.full(count, True))

        parts = on_all_cores(mixed, range(len(labels)), "Windows")
        parts += on_all_cores(as_it_is, recorded, "Sounds of no class")
        return Heard(*map(np.concatenate, zip(*parts, strict=True)))
