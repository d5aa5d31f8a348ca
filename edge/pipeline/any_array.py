"""The any-array detector: geometry finds the sources, and the network names each."""

from collections.abc import Iterator

from edge.classify.classifier import Classifier
from edge.events.detection import Detection, FrameClock
from edge.events.segmenter import Segmenter
from edge.frontend.stft import Spectra
from edge.inference.backend import Backend
from edge.inference.manifest import ModelDescription
from edge.localize.block import BLOCK_FRAMES, split_blocks
from edge.localize.tracker import Tracker
from firmware_config.geometry import Geometry


class AnyArrayDetector:
    def __init__(
        self,
        description: ModelDescription,
        backend: Backend,
        geometry: Geometry,
        source_rate_hz: int,
        clock: FrameClock,
    ) -> None:
        self._frames = 0
        self.tracker = Tracker(geometry, description.front_end, source_rate_hz)
        self.classifier = Classifier(description, backend, len(geometry.positions_m))
        self.segmenter = Segmenter(description, clock)
        self._geometry = geometry
        self._some_microphones: tuple[int, ...] | None = None

    @property
    def idle_blocks(self) -> float:
        return self.tracker.idle_blocks if self.classifier.is_idle else 0

    def use_microphones(self, microphones: tuple[int, ...]) -> bool:
        if self._geometry.ambisonics:
            return False
        self._some_microphones = microphones
        if len(microphones) == len(self._geometry.positions_m):
            self._some_microphones = None
        self.tracker.use(self._geometry.part(microphones))
        return True

    def process(self, spectra: Spectra) -> Iterator[tuple[int, list[Detection]]]:
        for block in split_blocks(spectra, self.tracker.beam.to_phasors, self._some_microphones):
            self._frames += BLOCK_FRAMES
            self.tracker.update(block)
            activities = self.classifier.update(block, self.tracker.sources)
            detections = self.segmenter.update(activities, self._frames)
            for track in self.segmenter.background_tracks:
                self.tracker.absorb(track)
            yield self._frames, detections

    def drain(self) -> list[list[Detection]]:
        return []

    def settled(self) -> list[Detection]:
        return self.segmenter.settle(self.classifier.settle())

    def interrupt(self) -> None:
        self._frames = 0
        self.tracker.interrupt()
        self.classifier.reset()
        self.segmenter.reset()

    def reset(self) -> None:
        self.tracker.reset()
        self.interrupt()
