"""The fixed-array detector: the network finds, names and locates the sources."""

import logging
from collections import deque
from collections.abc import Iterator

import numpy as np

from edge.events.detection import Detection, FrameClock
from edge.fixed_array.activity import Activity, Heard
from edge.fixed_array.features import FeatureExtractor, Standardiser
from edge.fixed_array.refinement import Refinement
from edge.fixed_array.source import Source
from edge.fixed_array.window import SlidingWindow
from edge.frontend.gcc import phasors
from edge.frontend.settings import BLOCK_FRAMES, level_db
from edge.frontend.stft import Spectra
from edge.inference.backend import Backend
from edge.inference.manifest import UNKNOWN, ModelDescription
from edge.localize.beam import Beam
from edge.localize.block import split_blocks
from firmware_config.geometry import Geometry

log = logging.getLogger(__name__)

_NEAR_RATE = 0.9  # Of the model's. A stream that is only so much slower needs no warning.
_HOLD_S = 0.4  # A pause, or a spell of pointing elsewhere, that does not yet end a source.


class FixedArrayDetector:
    idle_blocks = 0  # Its windows are decided a look-ahead late, whatever is sounding now.

    def __init__(
        self,
        description: ModelDescription,
        backend: Backend,
        geometry: Geometry,
        source_rate_hz: int,
        clock: FrameClock,
    ) -> None:
        assert description.fixed_array
        description.fixed_array.check_array(geometry.array)
        if source_rate_hz < _NEAR_RATE * description.front_end.sample_rate_hz:
            log.warning(
                "The model learnt at %d Hz, and misses its top bands in a stream of %d Hz; "
                "it would do better trained with --set sample_rate_hz=%d",
                *(description.front_end.sample_rate_hz, source_rate_hz, source_rate_hz),
            )
        self._description, self._fixed_array = description, description.fixed_array
        self._backend, self._geometry, self._clock = backend, geometry, clock
        self._extract = FeatureExtractor(description.front_end, self._fixed_array.inputs, geometry)
        self._standardise = Standardiser(self._fixed_array.standardisation)
        self._refine = Refinement(description)
        self._window = SlidingWindow(self._fixed_array, self._infer)
        self._band = Beam(geometry, description.front_end, source_rate_hz).band
        self._hold_frames = round(_HOLD_S / description.front_end.hop_s)
        self._labels = description.classes or (UNKNOWN,)
        self._thresholds = description.track_thresholds
        self.reset()

    def process(self, spectra: Spectra) -> Iterator[tuple[int, list[Detection]]]:
        self._heard.extend(map(self._activity.update, split_blocks(spectra, phasors)))
        features = self._standardise(self._extract(spectra))
        for frames_read, outputs in self._window.push(features):
            for detections in self._decide(outputs):
                yield frames_read, detections

    def use_microphones(self, microphones: tuple[int, ...]) -> bool:
        return False  # The network has learnt to expect every one.

    def drain(self) -> Iterator[list[Detection]]:
        for outputs in self._window.finish():
            yield from self._decide(outputs)

    def settled(self) -> list[Detection]:
        """As the stream stops. That cuts off a source only if it was heard to the last."""
        return [
            self._detection(track, source)._replace(
                ended_by="gap" if source.offset_frame == self._decided_frames else "silence"
            )
            for track, source in self._sources.items()
        ]

    def interrupt(self) -> None:
        self._window.reset()
        self._heard: deque[Heard] = deque()  # For each block that is not yet decided.
        self._sources: dict[int, Source] = {}
        self._decided_frames = 0

    def reset(self) -> None:
        self._activity = Activity(self._band)
        self.interrupt()

    def _infer(self, window: np.ndarray) -> np.ndarray:
        """The network rests while nothing stands out from the background."""
        seen = list(self._heard)[: (self._window.end_frame - self._decided_frames) // BLOCK_FRAMES]
        if self._sources or any(each.sounding or each.unsure for each in seen):
            return self._refine(window[0], self._backend.infer(window)[0])[None]
        return np.zeros(self._description.output_shape, np.float32)

    def _decide(self, outputs: np.ndarray) -> Iterator[list[Detection]]:
        frames = self._fixed_array.decision_frames
        steps = outputs.reshape(
            -1, frames // self._fixed_array.frames_per_output, *outputs.shape[1:]
        )
        for step in steps.mean(axis=1):
            blocks = [self._heard.popleft() for _ in range(frames // BLOCK_FRAMES) if self._heard]
            start = self._decided_frames
            self._decided_frames += len(blocks) * BLOCK_FRAMES
            heard = max(blocks, key=lambda block: block.power)
            for track, output in enumerate(step):
                self._follow(track, output, heard, start)
            yield [self._detection(*each) for each in self._sources.items()]

    def _follow(self, track: int, output: np.ndarray, heard: Heard, start_frame: int) -> None:
        active = may_begin = output[0] >= self._thresholds[track] and output[0] > 0
        weight = float(output[0])
        if not self._description.classes:
            # Such a network points somewhere even in silence, and at a wall during an echo.
            active, may_begin = active and heard.sounding, active and heard.fresh
            weight = heard.fresh_bins + 1e-3
        source = self._sources.get(track)
        if source and start_frame - source.offset_frame >= self._hold_frames:
            del self._sources[track]
            source = None
        if not source and may_begin:
            source = self._sources[track] = Source(self._geometry, output[1:], start_frame)
        if source and active and not source.is_elsewhere(output[1:]):
            source.heard(output, weight, heard.power, self._decided_frames)

    def _detection(self, track: int, source: Source) -> Detection:
        return Detection(
            key=source,
            label=self._labels[track],
            confidence=source.confidence,
            direction=source.direction,
            level_db=level_db(source.loudest_power, self._description.front_end),
            onset_s=self._clock(source.onset_frame),
            last_heard_s=self._clock(source.offset_frame),
            blind_to=self._fixed_array.blind_to,
        )
