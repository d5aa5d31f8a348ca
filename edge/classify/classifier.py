"""Run the streaming network on each track's own bins, with one network state for each."""

from collections import deque

import numpy as np

from edge.classify.features import Normaliser, source_features
from edge.classify.posterior_smoothing import smoothing_for
from edge.frontend.mel import LogMel
from edge.frontend.settings import BLOCK_FRAMES
from edge.inference.backend import Backend
from edge.inference.manifest import ModelDescription
from edge.localize.block import Block
from edge.localize.masks import share_of_blocks
from edge.localize.track import Track
from edge.localize.tracker import MOST_SOURCES

_HISTORY_BLOCKS = 16  # A track that is confirmed later than this loses its onset.
_TAIL_BLOCKS = 4  # The network hears this much of a pause. Skipping the rest saves CPU.


class _Stream:
    def __init__(self, description: ModelDescription, slot: int, pending: list[Block]) -> None:
        self.slot, self.pending = slot, pending
        self.normalise = Normaliser(description.normalisation)
        self.smoothing = smoothing_for(description)
        self.is_settled = False


class Classifier:
    def __init__(self, description: ModelDescription, backend: Backend, microphones: int) -> None:
        self._description, self._backend = description, backend
        self._log_mel = LogMel(description.front_end, microphones)
        self._step_blocks = description.step_frames // BLOCK_FRAMES
        self._history: deque[Block] = deque(maxlen=_HISTORY_BLOCKS)
        self._streams: dict[Track, _Stream] = {}

    @property
    def is_idle(self) -> bool:
        """Whether no activity will change until a track sounds again."""
        return all(stream.is_settled for stream in self._streams.values())

    def reset(self) -> None:
        self._history.clear()
        self._streams.clear()

    def update(self, block: Block, tracks: list[Track]) -> dict[Track, np.ndarray]:
        """Each track's activity: one value for each class, and last one for any other sound.

        An array is never changed, and is given again until there is news.
        """
        self._history.append(block)
        for track in [track for track in self._streams if track not in tracks]:
            del self._streams[track]
        for track in tracks:
            stream = self._streams.get(track)
            if stream is None:
                stream = self._streams[track] = self._begin(track)
            elif (track.silent_blocks if tracks[1:] else track.absence_blocks) <= _TAIL_BLOCKS:
                stream.pending.append(block)
                stream.is_settled = False
            elif not stream.is_settled:
                stream.smoothing.settle()
                stream.is_settled = True
            while len(stream.pending) >= self._step_blocks:
                self._step(track, stream, tracks)
        return self._activities()

    def settle(self) -> dict[Track, np.ndarray]:
        """The last word on each track, when the stream breaks off."""
        for stream in self._streams.values():
            stream.smoothing.settle()
        return self._activities()

    def _activities(self) -> dict[Track, np.ndarray]:
        return {track: stream.smoothing.activity for track, stream in self._streams.items()}

    def _begin(self, track: Track) -> _Stream:
        """Start one block before the onset, however late the track was confirmed."""
        slot = min(set(range(MOST_SOURCES)) - {each.slot for each in self._streams.values()})
        self._backend.reset(slot)
        blocks = (track.offset_frame - track.onset_frame) // BLOCK_FRAMES + track.silent_blocks + 1
        return _Stream(self._description, slot, list(self._history)[-blocks:])

    def _step(self, track: Track, stream: _Stream, tracks: list[Track]) -> None:
        blocks = stream.pending[: self._step_blocks]
        del stream.pending[: self._step_blocks]
        if stream.smoothing.needs_restart:
            self._backend.reset(stream.slot)
            stream.normalise.reset()
        summed = np.concatenate([block.summed_power for block in blocks])
        exponent = np.concatenate([block.spectra.exponent for block in blocks])
        own = share_of_blocks(blocks, track, tracks)
        features = stream.normalise(source_features(self._log_mel, summed, exponent, own))
        stream.smoothing.add(self._backend.infer(features[None], stream.slot).ravel())
