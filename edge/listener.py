"""The pipeline: samples in, messages out. It does no I/O."""

import math
import time
from pathlib import Path

import numpy as np

from edge.blas import OneBlasThread
from edge.events import Detection, EventWriter
from edge.frontend.stream import SpectrumStream
from edge.inference.bundle import load_bundle
from edge.inference.choose import open_backend
from edge.localize.block import BLOCK_FRAMES, Block, split_blocks
from edge.localize.geometry import Geometry
from edge.localize.track import Track
from edge.localize.tracker import MOST_SOURCES, Tracker
from edge.message import Message
from edge.naming.namer import Namer
from firmware_config.array import Array
from firmware_config.array_file import load_array
from firmware_config.errors import EdgeError
from firmware_config.settings import BackendName, PrecisionChoice, default_name

# Long input is taken in pieces, which bounds memory and stays in cache.
_PIECE_S, _MOST_PIECE_VALUES = 0.768, 1 << 17


class Listener:
    """Names and locates the sounds in a stream. The result does not depend on how it is cut."""

    def __init__(
        self,
        array: str | Path | Array,
        model: str | Path | None = None,
        *,
        sample_rate_hz: int = 16000,
        backend: BackendName = "auto",
        precision: PrecisionChoice = "auto",
        name: str | None = None,
        state_dir: str | Path | None = None,
    ) -> None:
        self.array, self.bundle = load_array(array), load_bundle(model)
        sample_rate_hz = int(sample_rate_hz)
        self.sample_rate_hz, self._name = sample_rate_hz, name or default_name()
        manifest, self._geometry = self.bundle.manifest, Geometry(self.array)
        self._hop_s = manifest.front_end.hop_s
        # Parseval, for one side of a Hann-windowed spectrum, over a block.
        self._mean_square = 16 / 3 / manifest.front_end.fft_samples**2 / BLOCK_FRAMES
        self.front_end = SpectrumStream(
            manifest.front_end, self.array, sample_rate_hz, BLOCK_FRAMES
        )
        self.tracker = Tracker(self._geometry, manifest.front_end, sample_rate_hz)
        self.backend = open_backend(
            self.bundle,
            backend=backend,
            precision=precision,
            slots=MOST_SOURCES,
            state_dir=state_dir,
        )
        self.namer = Namer(manifest, self.backend, self.tracker.beam, self.array.microphones)
        self._one_blas_thread = OneBlasThread()
        self.reset()

    @property
    def block_s(self) -> float:
        """The stretch of audio after which decisions are made."""
        return BLOCK_FRAMES * self._hop_s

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
        messages: list[Message] = []
        piece = min(
            round(_PIECE_S * self.sample_rate_hz), _MOST_PIECE_VALUES // self.array.microphones
        )
        with self._one_blas_thread:
            for start in range(0, len(samples), piece):
                if spectra := self.front_end.process(samples[start : start + piece]):
                    for block in split_blocks(spectra, self.tracker.beam.to_phasors):
                        messages += self._decide(block)
        return messages

    def flush(self) -> list[Message]:
        """End the open events. Call this when the stream ends."""
        for evidence in self.namer.evidence.values():
            evidence.settle()
        messages = self._events.finish(self._detections(), self._read_s)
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
        self._events = EventWriter(self._name, self._geometry)
        self.tracker.reset()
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

    def _begin_stretch(self) -> None:
        self._stretch_start_s, self._blocks = self._read_s, 0
        self.front_end.reset()
        self.tracker.interrupt()
        self.namer.reset()

    def _checked(self, samples: np.ndarray) -> np.ndarray:
        samples = np.asarray(samples)
        samples = samples[:, None] if samples.ndim == 1 else samples
        pcm = samples.dtype in (np.int16, np.int32)
        if samples.ndim != 2 or not (pcm or samples.dtype.kind == "f"):
            raise EdgeError(
                f"samples are {samples.dtype} of shape {samples.shape}; "
                "give (samples, channels) of int16, int32 or floats"
            )
        self.array.check_stream(samples.shape[1], "the (samples, channels) input")
        return samples

    def _decide(self, block: Block) -> list[Message]:
        self._blocks += 1
        self.tracker.update(block)
        self.namer.update(block, self.tracker.sources)
        now_s = self._stretch_start_s + self._blocks * self.block_s
        return self._events.update(self._detections(), now_s, self._start_utc_s)

    def _detections(self) -> list[Detection]:
        return [self._detection(track) for track in self.tracker.sources]

    def _detection(self, track: Track) -> Detection:
        evidence = self.namer.evidence[track]
        start_s, first_centre_s = self._stretch_start_s, self.front_end.first_centre_s
        return Detection(
            key=track,
            label=evidence.label,
            confidence=evidence.confidence,
            direction=track.reported,
            level_db=10 * math.log10(track.loudest_power * self._mean_square),
            onset_s=start_s + max(0, first_centre_s + track.onset_frame * self._hop_s),
            last_heard_s=start_s + first_centre_s + track.offset_frame * self._hop_s,
        )
