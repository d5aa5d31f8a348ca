"""Name each source from its own bins, with one network state for each."""

from collections import deque
from dataclasses import dataclass, field

import numpy as np

from edge.classify.features import Normaliser, audible, shares, source_features
from edge.classify.posterior_smoothing import PosteriorSmoothing
from edge.frontend.mel import LogMel
from edge.inference.backend import Backend
from edge.inference.manifest import UNKNOWN, ModelDescription
from edge.localize.block import BLOCK_FRAMES, Block
from edge.localize.track import Track
from edge.localize.tracker import MOST_SOURCES

_HISTORY_BLOCKS = 16
_TAIL_BLOCKS = 4  # The network hears this much of a pause; the rest is skipped.


@dataclass
class _Stream:
    slot: int
    normalise: Normaliser
    pending: list[Block] = field(default_factory=list)
    steps: int = 0


class Classifier:
    def __init__(self, description: ModelDescription, backend: Backend, microphones: int) -> None:
        self._description, self._backend = description, backend
        self._log_mel = LogMel(description.front_end, microphones)
        self._step_blocks = description.step_frames // BLOCK_FRAMES
        self._history: deque[Block] = deque(maxlen=_HISTORY_BLOCKS)
        self.is_idle = True  # Whether every name is settled until its source sounds again.
        self._streams: dict[Track, _Stream] = {}
        self.evidence: dict[Track, PosteriorSmoothing] = {}

    def reset(self) -> None:
        self._history.clear()
        self._streams.clear()
        self.evidence.clear()

    def update(self, block: Block, sources: list[Track]) -> None:
        self._history.append(block)
        for track in [track for track in self._streams if track not in sources]:
            del self._streams[track], self.evidence[track]
        settled = 0
        for track in sources:
            if track not in self._streams:
                self._begin(track)
            elif (track.silent_blocks if sources[1:] else track.absence_blocks) <= _TAIL_BLOCKS:
                self._streams[track].pending.append(block)
            else:
                self.evidence[track].settle()
                settled += 1
            pending = self._streams[track].pending
            while len(pending) >= self._step_blocks:
                self._step(track, pending[: self._step_blocks], sources)
                del pending[: self._step_blocks]
            track.named = self.evidence[track].label != UNKNOWN
        self.is_idle = settled == len(sources)

    def _begin(self, track: Track) -> None:
        """Start one block before the onset, however late the track was confirmed."""
        slot = min(set(range(MOST_SOURCES)) - {each.slot for each in self._streams.values()})
        blocks = (track.offset_frame - track.onset_frame) // BLOCK_FRAMES + track.silent_blocks + 1
        normalise = Normaliser(self._description.normalisation)
        self._streams[track] = _Stream(slot, normalise, list(self._history)[-blocks:])
        self.evidence[track] = PosteriorSmoothing(self._description)

    def _step(self, track: Track, blocks: list[Block], sources: list[Track]) -> None:
        stream, evidence = self._streams[track], self.evidence[track]
        # The network never runs on for longer than it did in training.
        heard = stream.steps % self._description.memory_steps
        if heard == 0:
            self._backend.reset(stream.slot)
            stream.normalise.reset()
        features = stream.normalise(self._planes(track, blocks, sources))
        evidence.add(self._backend.infer(features[None], stream.slot).ravel(), heard + 1)
        stream.steps += 1

    def _planes(self, track: Track, blocks: list[Block], sources: list[Track]) -> np.ndarray:
        power = np.concatenate([block.power for block in blocks])
        coherences = np.array([self._coherence(b, each) for each in sources for b in blocks])
        own = shares(coherences.reshape(len(sources), *power.shape))[sources.index(track)]
        own *= audible(power, track.background(blocks[-1].background).floor)
        summed = np.concatenate([block.summed_power for block in blocks])
        exponent = np.concatenate([block.spectra.exponent for block in blocks])
        return source_features(self._log_mel, summed, exponent, own)

    def _coherence(self, block: Block, track: Track) -> np.ndarray:
        if track not in block.coherences:
            steered = block.beam.steer(block.phasors, track.direction[None])
            block.coherences[track] = steered.coherence[0]
        return block.coherences[track]
