"""Run the tracker alone over a scene with known answers, to fit its perceptrons."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import soundfile

from edge.frontend.settings import FrontEndSettings
from edge.frontend.stream import SpectrumStream
from edge.localize.block import BLOCK_FRAMES, split_blocks
from edge.localize.tracker import Tracker
from firmware_config.array_file import load_array
from firmware_config.geometry import Geometry, unit_vector
from tools.scene_files import array_path, read_truth

_SETTINGS = FrontEndSettings()


class TrackedScene:
    def __init__(self, wav: Path) -> None:
        self._wav, self.truth = wav, read_truth(wav)
        self.geometry = Geometry(load_array(array_path(wav)))
        self.tracker = Tracker(self.geometry, _SETTINGS, _SETTINGS.sample_rate_hz)
        self.now_s = 0.0

    def run(self) -> Iterator[None]:
        """Yields after each block."""
        audio, rate_hz = soundfile.read(self._wav, dtype="int16")
        stream = SpectrumStream(_SETTINGS, self.geometry.array, rate_hz, BLOCK_FRAMES)
        for start in range(0, len(audio), rate_hz):
            spectra = stream.process(audio[start : start + rate_hz])
            for block in split_blocks(spectra, self.tracker.beam.to_phasors) if spectra else []:
                self.now_s += BLOCK_FRAMES * _SETTINGS.hop_s
                self.tracker.update(block)
                yield

    def seen(self, source: dict[str, Any]) -> np.ndarray:
        """A true source's present direction, along the array's axes."""
        azimuth = source["azimuth"] + source.get("speed", 0) * (self.now_s - source["onset"])
        return self.geometry.axes @ unit_vector(azimuth, source["elevation"])

    def nearest(self, seen: list[float]) -> tuple[float, int]:
        """The distance to the nearest true source that is sounding, and that source's number."""
        distances = [
            (float(np.linalg.norm(self.seen(source) - seen)), number)
            for number, source in enumerate(self.truth)
            if source["onset"] <= self.now_s <= source["offset"] + 0.3
        ]
        return min(distances, default=(np.inf, -1))
