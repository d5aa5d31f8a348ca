"""Decide whether a tentative track is a source. tools/fit_gate.py fits the weights."""

import math
from pathlib import Path

import numpy as np

from edge.localize.beam import Beam
from edge.localize.block import Block
from edge.localize.track import Track
from edge.localize.track_features import weightings
from edge.localize.weights import best_fit
from firmware_config.geometry import Geometry

WEIGHTS_PATH = Path(__file__).with_name("confirmation.npz")
_MARGIN = 0.5  # In log odds. A source that fails mostly passes a block later; a false event stays.
_FAR = 1.5
_LONG_SILENT_BLOCKS = 16
_KEEP_PEAK = 0.7


class Confirmation:
    """A perceptron with one hidden layer, on cues that mean the same for every array."""

    def __init__(self, geometry: Geometry, beam: Beam) -> None:
        with np.load(WEIGHTS_PATH) as weights:
            self._hidden, self._output = weights["hidden"], weights["output"]
        self._rank, self._band = geometry.rank, beam.band
        self._sharpness = beam.radians_per_s / beam.radians_per_s[-1]
        partners = max(1, len(geometry.positions_m) - 1)
        size = math.log(geometry.spacings_m.mean() / 0.05 + 0.1)
        self._array_cues = [1.0, geometry.rank == 1, geometry.rank == 2, 1 / partners, size]
        self.reset()

    def reset(self) -> None:
        self._peak_power = 0.0

    def rest(self) -> None:
        self._peak_power *= _KEEP_PEAK

    def review(self, block: Block, salient: np.ndarray, fits: dict[Track, np.ndarray]) -> None:
        """Judge the tentative tracks that are sounding."""
        power = float(np.vdot(block.power, salient)) + 1e-12
        earlier_power, self._peak_power = (
            self._peak_power,
            max(power, self._peak_power * _KEEP_PEAK),
        )
        tentative = [track for track in fits if not (track.passed_gate or track.silent_blocks)]
        if not tentative:
            return
        counts = weightings(salient, block.onset, block.power)
        block_cues = [
            float(block.background.cold),
            math.log10(power / (power + earlier_power) + 1e-3),  # Low in the tail of an echo.
            min(4.0, math.log10(1 + power / float(block.background.floor.dot(self._band)))),
        ]
        for track in tentative:
            others = [other for other in fits if other is not track]
            rival_fit = best_fit([fits[other] for other in others] or [0 * fits[track]])
            track.record.add(counts, fits[track], rival_fit, self._sharpness)
            cues = self._array_cues + _track_cues(track, others) + block_cues
            # One microphone has no direction to doubt.
            track.passed_gate = not self._rank or self.passes(
                track, np.concatenate([cues, track.record.cues()])
            )

    def passes(self, track: Track, cues: np.ndarray) -> bool:
        return bool(self._output.dot(np.maximum(self._hidden.dot(cues), 0)) > _MARGIN)


def _track_cues(track: Track, others: list[Track]) -> list[float]:
    sources = [other for other in others if other.confirmed]
    x, y, z = track.direction.tolist()
    # Floor and ceiling echo a source from its own azimuth.
    same_azimuth = [
        math.cos(math.atan2(y, x) - math.atan2(each.direction[1], each.direction[0]))
        for each in sources
    ]
    return [
        math.log(track.record.blocks),
        math.log1p(track.age_blocks),
        abs(z),
        len(sources),
        len(others),
        min((track.distance(each) for each in sources), default=_FAR),
        min((each.silent_blocks for each in sources), default=_LONG_SILENT_BLOCKS) ** 0.5,
        max([0.0, *same_azimuth]) ** 8,
    ]
