"""Decide whether a tentative track is a source. tools/fit_gate.py fits the weights."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from edge.localize.geometry import Geometry
from edge.localize.track import Track

WEIGHTS_PATH = Path(__file__).with_name("gate.npz")
_FAR = 1.5


class Gate:
    """A perceptron with one hidden layer, on cues that mean the same for every array."""

    def __init__(self, geometry: Geometry) -> None:
        with np.load(WEIGHTS_PATH) as weights:
            self._hidden, self._output = weights["hidden"], weights["output"]
        self._array_cues = array_cues(geometry)

    def passes(self, track: Track, others: Sequence[Track], scene_cues: list[float]) -> bool:
        return self.decide(track, all_cues(self._array_cues, track, others, scene_cues))

    def decide(self, track: Track, cues: np.ndarray) -> bool:
        return bool(self._output.dot(np.maximum(self._hidden.dot(cues), 0)) > 0)


def array_cues(geometry: Geometry) -> list[float]:
    others = max(1, len(geometry.positions_m) - 1)
    size = math.log(geometry.spacings_m.mean() / 0.05 + 0.1)
    return [1.0, geometry.rank == 1, geometry.rank == 2, 1 / others, size]


def all_cues(
    of_array: list[float], track: Track, others: Sequence[Track], of_scene: list[float]
) -> np.ndarray:
    confirmed = [other for other in others if other.confirmed]
    x, y, z = track.direction.tolist()
    # Floor and ceiling echo a source from its own azimuth.
    same_azimuth = [
        math.cos(math.atan2(y, x) - math.atan2(each.direction[1], each.direction[0]))
        for each in confirmed
    ]
    of_track = [
        math.log(track.record.blocks),
        math.log1p(track.age_blocks),
        abs(z),
        len(confirmed),
        len(others),
        min((track.distance(other) for other in confirmed), default=_FAR),
        min((other.silent_blocks for other in confirmed), default=16) ** 0.5,
        max([0.0, *same_azimuth]) ** 8,
    ]
    return np.concatenate([of_array + of_track + of_scene, track.record.cues()])
