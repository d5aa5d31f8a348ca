"""The any-array detector: geometry finds the sources, and the network names each."""

from collections.abc import Iterator, Sequence

import numpy as np

from edge.classify.classifier import Classifier
from edge.classify.tagging import Tagging
from edge.events.detection import Detection, FrameClock
from edge.events.segmenter import Segmenter
from edge.frontend.settings import BLOCK_FRAMES
from edge.frontend.stft import Spectra
from edge.inference.backend import Backend
from edge.inference.manifest import ModelDescription
from edge.localize.block import split_blocks
from edge.localize.track import Track
from edge.localize.tracker import Tracker
from edge.pipeline.stages import StageDone
from edge.separate.separator import Separator
from firmware_config.geometry import Geometry


class AnyArrayDetector:
    """`activities` and `audio` are each track's, for the block that was last decided."""

    def __init__(
        self,
        description: ModelDescription,
        backend: Backend,
        geometry: Geometry,
        source_rate_hz: int,
        clock: FrameClock,
        stage_done: StageDone,
        separate: bool,
        tagging: Tagging | None,
    ) -> None:
        self._frames, self._stage_done = 0, stage_done
        self.activities: dict[Track, np.ndarray] = {}
        self.tracker = Tracker(geometry, description.front_end, source_rate_hz)
        self.separator = Separator(geometry, description.front_end) if separate or tagging else None
        self.tagging = tagging
        self.classifier = Classifier(description.streaming, backend, len(geometry.positions_m))
        self.segmenter = Segmenter(description, clock)
        self._geometry = geometry
        self._some_microphones: tuple[int, ...] | None = None

    @property
    def audio(self) -> dict[Track, np.ndarray]:
        if not self.separator:
            return {}
        audio = {track: self.separator.audio(track)[-1] for track in self.activities}
        self._stage_done("separate")
        return audio

    @property
    def idle_blocks(self) -> float:
        is_idle = self.classifier.is_idle and (not self.tagging or self.tagging.is_idle)
        return self.tracker.idle_blocks if is_idle else 0

    def use_microphones(self, microphones: tuple[int, ...]) -> bool:
        if self._geometry.ambisonics:
            return False
        self._some_microphones = microphones
        if len(microphones) == len(self._geometry.positions_m):
            self._some_microphones = None
        geometry = self._geometry.part(microphones)
        self.tracker.use(geometry)
        if self.separator:
            self.separator.use(geometry)
        return True

    def process(self, spectra: Spectra) -> Iterator[tuple[int, list[Detection]]]:
        for block in split_blocks(spectra, self.tracker.beam.to_phasors, self._some_microphones):
            self._frames += BLOCK_FRAMES
            self.tracker.update(block)
            tracks = self.tracker.sources
            self._stage_done("localise")
            if self.separator:
                self.separator.update(block, tracks)
                self._stage_done("separate")
            self.activities = self.classifier.update(block, tracks)
            self._stage_done("naming_features")
            if self.tagging:
                self.activities = self.tagging.update(self.activities, self._audio_to_tag)
                self._stage_done("tagger")
            detections = self.segmenter.update(self.activities, self._frames)
            for track in self.segmenter.background_tracks:
                self.tracker.absorb(track)
            self._stage_done("events")
            yield self._frames, detections

    def drain(self) -> list[list[Detection]]:
        return []

    def settled(self) -> list[Detection]:
        activities = self.classifier.settle()
        if self.tagging:
            activities = self.tagging.settle(activities, self._audio_to_tag)
        return self.segmenter.settle(activities)

    def interrupt(self) -> None:
        self._frames = 0
        self.tracker.interrupt()
        if self.separator:
            self.separator.reset()
        self.classifier.reset()
        if self.tagging:
            self.tagging.reset()
        self.segmenter.reset()

    def reset(self) -> None:
        self.tracker.reset()
        self.interrupt()

    def _audio_to_tag(self, track: Track) -> Sequence[np.ndarray]:
        assert self.separator
        self._stage_done("tagger")
        pieces = self.separator.audio(track)
        self._stage_done("separate")
        return pieces
