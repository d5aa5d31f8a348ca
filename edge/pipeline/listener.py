"""The pipeline: samples in, messages out. It does no I/O."""

import time
from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np

from edge.audio.samples import SampleCheck
from edge.events.detection import Detection
from edge.events.message import Message
from edge.events.writer import EventWriter
from edge.frontend.stream import SpectrumStream
from edge.health import Health
from edge.health.monitor import Monitor, Selection
from edge.inference.backend import Backend
from edge.inference.bundle import load_bundle
from edge.inference.choose import open_backend
from edge.inference.manifest import ModelDescription
from edge.localize.block import BLOCK_FRAMES
from edge.localize.tracker import MOST_SOURCES
from edge.pipeline.blas import OneBlasThread
from edge.pipeline.block_buffer import BlockBuffer
from edge.pipeline.detector import open_detector
from firmware_config.array import Array
from firmware_config.array_file import load_array
from firmware_config.geometry import SPEED_OF_SOUND_M_S, Geometry
from firmware_config.settings import BackendName, PrecisionChoice, default_name


class Listener:
    """Names and locates the sounds in a stream. The result does not depend on how it is cut."""

    def __init__(
        self,
        array: str | Path | Array,
        model: str | Path | tuple[ModelDescription, Backend] | None = None,
        *,
        sample_rate_hz: int = 16000,
        backend: BackendName = "auto",
        precision: PrecisionChoice = "auto",
        name: str | None = None,
        state_dir: str | Path | None = None,
        speed_of_sound_m_s: float = SPEED_OF_SOUND_M_S,
        thresholds: Mapping[str, float] | None = None,
        wanted: Callable[[Detection], bool] | None = None,
        doze: bool = False,
        observe: Callable[[list[Detection]], None] | None = None,
    ) -> None:
        """`thresholds` replace the model's. An event starts only once its source is `wanted`.

        To `doze` saves CPU live: quiet blocks wait, and in a long calm most are passed over.
        Scoring gives a `model` that is open and has no `bundle`, and may `observe` each block.
        """
        self.array, self._observe = load_array(array), observe
        if isinstance(model, tuple):
            manifest, opened = model
        else:
            self.bundle = load_bundle(model)
            manifest, opened = self.bundle.manifest, None
        sample_rate_hz = int(sample_rate_hz)
        self.sample_rate_hz, self._name = sample_rate_hz, name or default_name()
        manifest = manifest.with_thresholds(thresholds or {})
        self._geometry, self._wanted = Geometry(self.array, speed_of_sound_m_s), wanted
        self._hop_s = manifest.front_end.hop_s
        self.front_end = SpectrumStream(
            manifest.front_end, self.array, sample_rate_hz, BLOCK_FRAMES
        )
        self.backend = opened or open_backend(
            self.bundle,
            backend=backend,
            precision=precision,
            slots=MOST_SOURCES,
            state_dir=state_dir,
        )
        self.detector = open_detector(
            manifest, self.backend, self._geometry, sample_rate_hz, self._frame_time_s
        )
        self._monitor = Monitor(self._geometry, manifest.front_end, sample_rate_hz)
        self._selection = self._monitor.selection
        self._in_use = self._selection.microphones
        self._checked = SampleCheck(self.array)
        self.one_blas_thread = OneBlasThread()  # Hold it around a loop, to set BLAS only once.
        self._buffer = BlockBuffer(
            sample_rate_hz, self.block_s, self.array.microphones, self.one_blas_thread
        )
        if doze:
            self._buffer.use_energy_gate(manifest.front_end.sample_rate_hz)
        self.reset()

    @property
    def block_s(self) -> float:
        """The stretch of audio after which decisions are made."""
        return BLOCK_FRAMES * self._hop_s

    @property
    def is_dozing(self) -> bool:
        """Whether quiet blocks are waiting. `health` knows nothing of them yet."""
        return self._buffer.has_blocks

    def process(self, samples: np.ndarray, end_utc_s: float | None = None) -> list[Message]:
        """Take in (samples, channels) of int16, int32, or floats with full scale at 1.

        `end_utc_s` is the Unix time of the last sample. Without it the stream began at first call.
        """
        samples = self._checked(samples)
        self._samples_read += len(samples)
        if end_utc_s is not None:
            self._start_utc_s = end_utc_s - self._read_s
        elif not self._start_utc_s:
            self._start_utc_s = time.time()
        if not len(samples) or self._buffer.holds(samples):
            return []
        self._pass_over_calm()
        messages = self._analyse(self._buffer.release(samples))
        self._buffer.allow(self.front_end.missing_samples, self.detector.idle_blocks)
        return messages

    def health(self) -> Health:
        """The microphones' states and levels. Call it from the thread that calls `process`."""
        return self._monitor.health(self._in_use, self._events.geometry)

    def flush(self) -> list[Message]:
        """End the open events. Call this when the stream ends."""
        messages = self._analyse(self._buffer.release())
        for detections in self.detector.drain():
            messages += self._events.update(detections, self._read_s, self._start_utc_s)
        settled = self.detector.settled()
        if self._observe:
            self._observe(settled)
        messages += self._events.finish(settled, self._read_s)
        self._begin_stretch()
        return messages

    def skip(self, samples: int) -> list[Message]:
        """Count samples that were lost, so that times stay true. Open events end at the gap."""
        messages = self.flush()
        self._samples_read += max(0, samples)
        self._begin_stretch()
        return messages

    def reset(self) -> None:
        """Forget everything, and start a new stream at time 0."""
        self._samples_read, self._start_utc_s = 0, 0.0
        self._events = EventWriter(self._name, self._geometry, self._wanted)
        self._monitor.reset()
        if self._selection != self._monitor.selection:
            self._select(self._monitor.selection)
        self.detector.reset()
        self._begin_stretch()

    def close(self) -> None:
        self.backend.close()

    def __enter__(self) -> "Listener":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @property
    def _read_s(self) -> float:
        return self._samples_read / self.sample_rate_hz

    def _pass_over_calm(self) -> None:
        """Not while a microphone is left out, as its probation is counted in blocks."""
        is_whole = len(self._selection.microphones) == self.array.microphones
        if is_whole and (samples := self._buffer.shed()) is not None:
            frames = self.front_end.pass_over(samples)
            self._monitor.pass_over(samples, frames)
            self._stretch_start_s += frames * self._hop_s  # No source is open to be moved by this.

    def _analyse(self, pieces: list[np.ndarray]) -> list[Message]:
        with self.one_blas_thread:
            return [message for piece in pieces for message in self._analyse_piece(piece)]

    def _analyse_piece(self, samples: np.ndarray) -> list[Message]:
        messages: list[Message] = []
        for spectra, selection in self._monitor.process(samples, self.front_end.process(samples)):
            if selection != self._selection:
                self._select(selection)
            for frames, detections in self.detector.process(spectra):
                if self._observe:
                    self._observe(detections)
                now_s = self._stretch_start_s + frames * self._hop_s
                messages += self._events.update(detections, now_s, self._start_utc_s)
        return messages

    def _select(self, selection: Selection) -> None:
        self._selection = selection
        # Where the microphones are is unknown once channels have moved, so one is all that is left.
        microphones = selection.microphones[:1] if selection.moved else selection.microphones
        if self.detector.use_microphones(microphones):
            self._in_use = microphones
        self._watch_microphones()
        # A detector that cannot leave microphones out has no bearing from one either.
        self._events.geometry = self._geometry.part(
            microphones if len(microphones) == 1 else self._in_use
        )

    def _watch_microphones(self) -> None:
        self._buffer.watch([self.array.channel_map[each] for each in self._in_use])

    def _begin_stretch(self) -> None:
        self._stretch_start_s = self._read_s
        self._checked.reset()
        self._buffer.reset()
        self._watch_microphones()
        self.front_end.reset()
        self._monitor.interrupt()
        self.detector.interrupt()

    def _frame_time_s(self, frame: float) -> float:
        return self._stretch_start_s + max(0, self.front_end.first_centre_s + frame * self._hop_s)
