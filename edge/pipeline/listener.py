"""The pipeline: samples in, messages out. It does no I/O."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

import numpy as np

from edge.audio.samples import SampleCheck
from edge.classify.tagging import Tagging
from edge.clips.recorder import ClipRecorder, ClipStore
from edge.events.detection import Detection
from edge.events.message import Message
from edge.events.writer import EventWriter
from edge.fixed_array.detector import FixedArrayDetector
from edge.frontend.settings import BLOCK_FRAMES
from edge.frontend.stream import SpectrumStream
from edge.health import Health
from edge.health.monitor import Monitor, Selection
from edge.inference.backend import Backend
from edge.inference.bundle import Bundle, load_bundle
from edge.inference.choose import open_backend
from edge.inference.manifest import ModelDescription
from edge.localize.tracker import MOST_SOURCES
from edge.pipeline.any_array import AnyArrayDetector
from edge.pipeline.blas import OneBlasThread
from edge.pipeline.block_buffer import BlockBuffer
from edge.pipeline.clock import StreamClock
from edge.pipeline.detector import Detector
from edge.pipeline.stages import NetworkStage, Stage, Stages
from edge.tracks.report import TrackAudio, TrackReport, Tracks
from firmware_config.array import Array
from firmware_config.array_file import load_array
from firmware_config.errors import EdgeError
from firmware_config.geometry import SPEED_OF_SOUND_M_S, Geometry
from firmware_config.settings import BackendName, PrecisionChoice, default_name


class Listener:
    """Names and locates the sounds in a stream. The result does not depend on how it is cut."""

    def __init__(
        self,
        array: str | Path | Array,
        model: str | Path | Bundle | tuple[ModelDescription, Backend] | None = None,
        *,
        sample_rate_hz: int = 16000,
        backend: BackendName = "auto",
        precision: PrecisionChoice = "auto",
        name: str | None = None,
        state_dir: str | Path | None = None,
        speed_of_sound_m_s: float = SPEED_OF_SOUND_M_S,
        heading_deg: float | None = None,
        thresholds: Mapping[str, float] | None = None,
        classes: Iterable[str] | None = None,
        tracks: bool = False,
        separate: bool = False,
        clips: ClipStore | None = None,
        doze: bool = False,
        wanted: Callable[[Detection], bool] | None = None,
        observe: Callable[[list[Detection]], None] | None = None,
    ) -> None:
        """docs/python.md describes the arguments that are for users.

        An event starts only once it is `wanted`. Scoring gives a `model` that is open and has no
        `bundle`, and may `observe` each block.
        """
        self.array, self.sample_rate_hz = load_array(array), int(sample_rate_hz)
        self._geometry, self._observe = Geometry(self.array, speed_of_sound_m_s), observe
        self._name, self._wanted, self._separate = name or default_name(), wanted, separate
        self._heading_deg = heading_deg
        if isinstance(model, tuple):
            description, opened = model
        else:
            self.bundle = model if isinstance(model, Bundle) else load_bundle(model)
            description, opened = self.bundle.manifest, None
        if isinstance(clips, str | Path):
            raise EdgeError(f"{clips}: give clips an edge.clips.folder.ClipFolder, not a path")
        description = description.with_labels(classes or ()).with_thresholds(thresholds or {})
        if description.fixed_array and (tracks or separate or clips):
            raise EdgeError(
                f"the {description.model} model finds no tracks, and so gives no tracks, clips "
                "or separated audio; use a model that works on any array, such as the starter"
            )
        settings, rate_hz = description.front_end, self.sample_rate_hz
        self.block_s = BLOCK_FRAMES * settings.hop_s  # Decisions are made after each of these.
        self.audio_rate_hz = settings.sample_rate_hz
        self.stages, self.one_blas_thread = Stages(), OneBlasThread()

        self._checked = SampleCheck(self.array)
        self._buffer = BlockBuffer(
            rate_hz, self.block_s, self.array.microphones, self.one_blas_thread
        )
        if doze and not (tracks or separate):  # Those are wanted after every block.
            self._buffer.use_energy_gate(settings.sample_rate_hz)
        self.front_end = SpectrumStream(settings, self.array, rate_hz, BLOCK_FRAMES)
        self._clock = StreamClock(rate_hz, settings, self.front_end.first_centre_s)
        self._monitor = Monitor(self._geometry, settings, rate_hz)
        self._selection = self._monitor.selection
        self._in_use = self._selection.microphones
        self.backend = opened or open_backend(
            self.bundle,
            backend=backend,
            precision=precision,
            slots=MOST_SOURCES,
            state_dir=state_dir,
        )
        self._features: Stage = "planes" if description.fixed_array else "naming_features"
        self.detector = self._open_detector(description, separate or bool(clips), live=doze)
        self._recorder = ClipRecorder(clips, description) if clips else None
        self._report = TrackReport(self.audio_rate_hz) if tracks or separate else None
        self.reset()

    @property
    def is_dozing(self) -> bool:
        """Whether quiet blocks are waiting. `health` knows nothing of them yet."""
        return self._buffer.has_blocks

    def process(self, samples: np.ndarray, end_utc_s: float | None = None) -> list[Message]:
        """Take in (samples, channels) of int16, int32, or floats with full scale at 1.

        `end_utc_s` is the Unix time of the last sample. Without it the stream began at first call.
        """
        samples = self._checked(samples)
        self._clock.read(len(samples), end_utc_s)
        if self._report:
            self._report.clear()
        if not len(samples) or self._buffer.holds(samples):
            self.stages.done("front_end")
            return []
        messages = self._analyse(self._buffer.release(samples))
        self._buffer.allow(self.front_end.missing_samples, self.detector.idle_blocks)
        return messages

    def tracks(self) -> list[Tracks]:
        """For each block that the last `process` completed, the tracks' directions and activity."""
        if not self._report:
            raise EdgeError("there are no tracks to give; make the Listener with tracks=True")
        return self._report.blocks

    def audio(self) -> list[TrackAudio]:
        """The samples of each track that the last `process` completed, at `audio_rate_hz`."""
        if not (self._report and self._separate):
            raise EdgeError("there is no audio to give; make the Listener with separate=True")
        return self._report.audio

    def health(self) -> Health:
        """The microphones' states and levels. Call it from the thread that calls `process`."""
        return self._monitor.health(self._in_use, self._events.geometry)

    def flush(self) -> list[Message]:
        """End the open events. Call this when the stream ends."""
        return self.skip(0)

    def skip(self, samples: int) -> list[Message]:
        """Count samples that were lost, so that times stay true. Open events end at the gap."""
        messages, clock = self._analyse(self._buffer.release()), self._clock
        for detections in self.detector.drain():
            messages += self._events.update(detections, clock.read_s, clock.start_utc_s)
        settled = self.detector.settled()
        if self._observe:
            self._observe(settled)
        messages += self._events.finish(settled, clock.read_s)
        clock.gap(max(0, samples))
        self._interrupt()
        return messages

    def reset(self) -> None:
        """Forget everything, and start a new stream at time 0."""
        save_clip = self._recorder.save if self._recorder else None
        self._events = EventWriter(
            self._name, self._geometry, self._wanted, self._heading_deg, save_clip
        )
        self._clock.reset()
        self._monitor.reset()
        if self._selection != self._monitor.selection:
            self._select(self._monitor.selection)
        self.detector.reset()
        if self._report:
            self._report.reset()
        self._interrupt()

    def close(self) -> None:
        self.backend.close()

    def __enter__(self) -> "Listener":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _open_detector(self, description: ModelDescription, separate: bool, live: bool) -> Detector:
        network = NetworkStage(self.backend, self.stages.done, self._features)
        parts = description, network, self._geometry, self.sample_rate_hz, self._clock.centre_s
        if description.fixed_array:
            return FixedArrayDetector(*parts)
        tagger = self.backend.tagger
        tagging = Tagging(description, tagger, live) if tagger else None
        return AnyArrayDetector(*parts, self.stages.done, separate, tagging)

    def _analyse(self, pieces: list[np.ndarray]) -> list[Message]:
        messages: list[Message] = []
        with self.one_blas_thread:
            for samples in pieces:
                spectra = self.front_end.process(samples)
                self.stages.done("front_end")
                for run, selection in self._monitor.process(samples, spectra):
                    if selection != self._selection:
                        self._select(selection)
                    self.stages.done("health")
                    for frames, detections in self.detector.process(run):
                        messages += self._tell(frames, detections)
                    self.stages.done(self._features)
        return messages

    def _tell(self, frames: int, detections: list[Detection]) -> list[Message]:
        self.stages.done(self._features)
        now_s = self._clock.complete_s(frames)
        if self._observe:
            self._observe(detections)
        if self._report or self._recorder:
            self._pass_on_tracks(frames, detections)
        messages = self._events.update(detections, now_s, self._clock.start_utc_s)
        self.stages.done("events")
        return messages

    def _pass_on_tracks(self, frames: int, detections: list[Detection]) -> None:
        assert isinstance(self.detector, AnyArrayDetector)
        activities, audio = self.detector.activities, self.detector.audio
        now_s, audio_end_s = self._clock.complete_s(frames), self._clock.start_s(frames)
        if self._report:
            self._report.add_block(list(activities), detections, self._events.geometry, now_s)
            if self._separate:
                self._report.add_audio(audio, audio_end_s)
        if self._recorder:
            self._recorder.add_block(audio, activities, detections, audio_end_s)
        self.stages.done("tracks")

    def _select(self, selection: Selection) -> None:
        self._selection = selection
        # Where the microphones are is unknown once channels have moved, so one is all that is left.
        microphones = selection.microphones[:1] if selection.moved else selection.microphones
        if self.detector.use_microphones(microphones):
            self._in_use = microphones
        self._watch_microphones()
        # A detector that must go on with a faulty microphone gives no direction worth telling.
        located_by = microphones if microphones == self._in_use else microphones[:1]
        self._events.geometry = self._geometry.part(located_by)

    def _watch_microphones(self) -> None:
        self._buffer.watch([self.array.channel_map[each] for each in self._in_use])

    def _interrupt(self) -> None:
        self._checked.reset()
        self._buffer.reset()
        self._watch_microphones()
        self.front_end.reset()
        self._monitor.interrupt()
        self.detector.interrupt()
        if self._recorder:
            self._recorder.reset()
