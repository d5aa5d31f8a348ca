"""One track of a fixed-array network, for as long as it is active in one place."""

import numpy as np

from edge.localize.motion import Motion
from firmware_config.geometry import Geometry

_ELSEWHERE_COSINE = 0.8  # 37 degrees. Nearer tells close sources apart, and splits a noisy one.


class Source:
    def __init__(self, geometry: Geometry, vector: np.ndarray, onset_frame: int) -> None:
        self._geometry = geometry
        self._motion = Motion(self._seen(vector), 1e-6)
        self.direction = geometry.direction_from(self._motion.position)
        self.onset_frame = self.offset_frame = onset_frame
        self.loudest_power = 1e-12
        self._activity_sum, self._steps = 0.0, 0

    @property
    def confidence(self) -> float:
        return self._activity_sum / self._steps

    def is_elsewhere(self, vector: np.ndarray) -> bool:
        direction = self._geometry.direction_from(self._seen(vector))
        return bool(direction.dot(self.direction) < _ELSEWHERE_COSINE)

    def heard(self, output: np.ndarray, weight: float, power: float, end_frame: int) -> None:
        """`output` is the activity and the vector."""
        self._motion.advance()
        self._motion.update(self._seen(output[1:]), weight)
        self.direction = self._geometry.direction_from(self._motion.position)
        self.offset_frame, self.loudest_power = end_frame, max(self.loudest_power, power)
        self._activity_sum += float(output[0])
        self._steps += 1

    def _seen(self, vector: np.ndarray) -> np.ndarray:
        vector = vector.astype(float) + 1e-9  # So that it always has a direction.
        return self._geometry.axes @ (vector / np.linalg.norm(vector))
