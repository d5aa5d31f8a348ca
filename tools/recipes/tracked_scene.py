"""Run the tracker alone over a scene with known answers."""

from collections.abc import Iterator

import numpy as np

from edge.demo.sounds import RATE_HZ
from edge.frontend.settings import BLOCK_FRAMES, FrontEndSettings
from edge.frontend.stream import SpectrumStream
from edge.localize.block import split_blocks
from edge.localize.tracker import Tracker
from firmware_config.geometry import Geometry
from tools.recipes.localiser_scenes import Scene
from tools.scenes import Source

SETTINGS = FrontEndSettings()
_LINGER_S = 0.3  # A source counts as sounding for so long after its end.


class TrackedScene:
    def __init__(self, scene: Scene) -> None:
        self._audio, self.sources = scene.audio, scene.sources
        self.geometry = Geometry(scene.array)
        self.tracker = Tracker(self.geometry, SETTINGS, RATE_HZ)
        self.now_s = 0.0

    def run(self) -> Iterator[None]:
        """Yields after each block."""
        stream = SpectrumStream(SETTINGS, self.geometry.array, RATE_HZ, BLOCK_FRAMES)
        for start in range(0, len(self._audio), RATE_HZ):
            spectra = stream.process(self._audio[start : start + RATE_HZ])
            for block in split_blocks(spectra, self.tracker.beam.to_phasors) if spectra else []:
                self.now_s += BLOCK_FRAMES * SETTINGS.hop_s
                self.tracker.update(block)
                yield

    def seen(self, source: Source) -> np.ndarray:
        """A true source's present direction, along the array's axes."""
        return self.geometry.axes @ source.direction(self.now_s - source.onset_s)

    def nearest(self, seen: list[float]) -> tuple[float, int]:
        """The distance to the nearest true source that is sounding, and that source's number."""
        distances = [
            (float(np.linalg.norm(self.seen(source) - seen)), number)
            for number, source in enumerate(self.sources)
            if 0 <= self.now_s - source.onset_s <= len(source.samples) / RATE_HZ + _LINGER_S
        ]
        return min(distances, default=(np.inf, -1))
