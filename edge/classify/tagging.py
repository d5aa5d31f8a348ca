"""Run the wide model's tagger on each sounding track's own audio, and fuse in what it says."""

import logging
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait

import numpy as np

from edge.classify.fusion import Fusion
from edge.classify.tagger_features import WINDOW_SAMPLES, log_mel
from edge.frontend.settings import BLOCK_FRAMES
from edge.inference.backend import Backend
from edge.inference.manifest import ModelDescription
from edge.localize.track import Track

log = logging.getLogger(__name__)

HOP_BLOCKS = 7  # Between windows, so that two hold any short sound whole. Fewer cost more CPU.
_WINDOW_BLOCKS = 2 * HOP_BLOCKS
_PATIENCE_S = 0.02  # Live, a tag that takes longer is used in a later block.

Audio = Callable[[Track], Sequence[np.ndarray]]  # A track's latest samples, in pieces.


class _Stream:
    def __init__(self, outputs: int, blocks_since_onset: int) -> None:
        self.streamed: deque[np.ndarray] = deque(maxlen=_WINDOW_BLOCKS)
        self.untagged_blocks = blocks_since_onset - 1
        self.activity = np.zeros(outputs, np.float32)
        self.pending: tuple[Future[np.ndarray], np.ndarray] | None = None


class Tagging:
    """A class's activity changes only at a tag, so no name is given on one network's word.

    If `live`, the tagger runs on a thread of its own, and a slow one is asked less often.
    """

    def __init__(self, description: ModelDescription, tagger: Backend, live: bool) -> None:
        self._tagger, self._live, self._fusion = tagger, live, Fusion(description)
        self._outputs = len(description.classes) + 1
        self._streams: dict[Track, _Stream] = {}
        self._has_warned = False

    @property
    def is_idle(self) -> bool:
        """Whether no activity will change until a track sounds again."""
        return not any(each.untagged_blocks or each.pending for each in self._streams.values())

    def reset(self) -> None:
        for track in list(self._streams):
            self._drop(track)

    def update(self, streamed: dict[Track, np.ndarray], audio: Audio) -> dict[Track, np.ndarray]:
        """From the streaming network's activity in one more block, to that of every class."""
        for track in self._streams.keys() - streamed.keys():
            self._drop(track)
        for track, activity in streamed.items():
            if track not in self._streams:
                heard = (track.offset_frame - track.onset_frame) // BLOCK_FRAMES
                self._streams[track] = _Stream(self._outputs, heard + track.silent_blocks)
            stream = self._streams[track]
            stream.streamed.append(activity)
            # The last window of a sound is the one that still holds its end.
            if stream.untagged_blocks or track.silent_blocks <= HOP_BLOCKS:
                stream.untagged_blocks += 1
            self._advance(track, audio, stream.untagged_blocks >= HOP_BLOCKS)
        return {track: self._streams[track].activity for track in streamed}

    def settle(self, streamed: dict[Track, np.ndarray], audio: Audio) -> dict[Track, np.ndarray]:
        """The last word on each track, when the stream breaks off."""
        for track, stream in self._streams.items():
            stream.streamed.append(streamed[track])
            self._advance(track, audio, stream.untagged_blocks > 0)
        return {track: stream.activity for track, stream in self._streams.items()}

    def _advance(self, track: Track, audio: Audio, is_due: bool) -> None:
        stream = self._streams[track]
        if is_due and not stream.pending:
            stream.untagged_blocks = 0
            window = np.concatenate([np.zeros(WINDOW_SAMPLES, np.float32), *audio(track)])
            answer = self._ask(log_mel(window[-WINDOW_SAMPLES:])[None])
            stream.pending = answer, np.max(stream.streamed, axis=0)
        if stream.pending and stream.pending[0].done():
            (answer, peaks), stream.pending = stream.pending, None
            stream.activity = self._fusion(answer.result()[0], peaks, stream.activity)

    def _ask(self, features: np.ndarray) -> Future[np.ndarray]:
        if self._live:
            answer = self._tagger.infer_later(features)
            wait([answer], _PATIENCE_S)
        else:
            answer = Future()
            answer.set_result(self._tagger.infer(features))
        return answer

    def _drop(self, track: Track) -> None:
        if pending := self._streams.pop(track).pending:
            pending[0].cancel()
            if not self._has_warned:
                log.warning("The tagger is too slow here, so some sounds end before it names them")
                self._has_warned = True
