"""Recordings of a site with none of the classes in them: negatives, and a test for false names."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from firmware_config.errors import EdgeError
from train.clips.library import Library
from train.sets.clip import Clip, NotAudio, read_pieces, whole_clip
from train.sets.folders import visible_files

log = logging.getLogger(__name__)

_PIECE_S = 3.0
_HELD_OUT_SHARE = 0.25
_PIECES_IN_A_ROOM = 30
_MOST_HOURS = 4  # About 2 GB of memory.


@dataclass
class Background:
    training: list[Clip] = field(default_factory=list)
    held_out: list[Clip] = field(default_factory=list)
    held_out_audio: list[np.ndarray] = field(default_factory=list)

    def add_to(self, training: Library, held_out: Library) -> None:
        """As sounds that must not be named, and as what sounds under the classes' clips."""
        for library, clips in ((training, self.training), (held_out, self.held_out)):
            if clips:
                library.folders[-1].append(clips)
                library.backgrounds.append(clips)
        # Synthetic sounds stand in only where no recorded ones are held out.
        recorded = [each for each in held_out.folders[-1] if each[0].path]
        held_out.folders[-1] = recorded or held_out.folders[-1]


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
            clips = [whole_clip(piece, rate_hz, path) for piece in pieces]
            background.training += filter(None, clips[:kept])
            background.held_out += filter(None, clips[kept:])
            starts = range(kept, len(pieces), _PIECES_IN_A_ROOM)
            background.held_out_audio += [
                np.concatenate(pieces[n:][:_PIECES_IN_A_ROOM]) for n in starts
            ]
        if samples == before:
            raise EdgeError(f"{given}: holds no audio; give --background recordings of the site")
    return background
