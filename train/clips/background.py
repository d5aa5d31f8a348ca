"""Recordings of a site with none of the classes in them: negatives, and a test for false names."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from edge.inference.backend import Backend
from edge.inference.manifest import UNKNOWN, ModelDescription
from firmware_config.array import Array
from firmware_config.errors import EdgeError
from train.evaluation.predict import event_histories
from train.sets.clip import Clip, NotAudio, make_clip, read_pieces
from train.sets.folders import visible_files

log = logging.getLogger(__name__)

_PIECE_S = 3.0
_HELD_OUT_SHARE = 0.25
_MOST_HOURS = 4  # About 2 GB of memory.


@dataclass
class Background:
    training: list[Clip] = field(default_factory=list)
    held_out: list[Clip] = field(default_factory=list)
    held_out_audio: list[np.ndarray] = field(default_factory=list)


def read_background(paths: Sequence[Path], rate_hz: int) -> Background:
    """The last quarter of each recording is held out."""
    background, samples = Background(), 0
    for given in paths:
        if not given.exists():
            raise EdgeError(f"{given}: no such file or folder; check --background")
        before = samples
        for path in visible_files(given) if given.is_dir() else [given]:
            pieces = []
            try:
                for piece in read_pieces(path, _PIECE_S, rate_hz):
                    pieces.append(piece)
                    samples += len(piece)
                    if samples > _MOST_HOURS * 3600 * rate_hz:
                        raise EdgeError(f"{given}: over {_MOST_HOURS} hours; give less background")
            except NotAudio as error:
                log.warning("%s; the rest of it is skipped", error)
            kept = max(1, int(len(pieces) * (1 - _HELD_OUT_SHARE)))
            clips = [make_clip(piece, rate_hz, path) for piece in pieces]
            background.training += filter(None, clips[:kept])
            background.held_out += filter(None, clips[kept:])
            background.held_out_audio += [np.concatenate(pieces[kept:])] if pieces[kept:] else []
        if samples == before:
            raise EdgeError(f"{given}: holds no audio; give --background recordings of the site")
    return background


def false_names_per_hour(
    background: Background, description: ModelDescription, backend: Backend
) -> float | None:
    """Events that are ever named when the device's pipeline listens to the held-out stretches."""
    rate_hz, named = description.front_end.sample_rate_hz, 0
    one_microphone = Array(positions_m=((0, 0, 0),))
    for audio in background.held_out_audio:
        chunks = np.array_split(
            audio[:, None] / max(1, np.abs(audio).max()), len(audio) // rate_hz + 1
        )
        histories = event_histories(description, backend, one_microphone, rate_hz, chunks)
        named += sum(any(each.label != UNKNOWN for each in history) for history in histories)
    hours = sum(map(len, background.held_out_audio)) / rate_hz / 3600
    return round(named / hours, 1) if hours else None
