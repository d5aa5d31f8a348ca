"""The standard deviation of a track's azimuth, from how clean and how steady its readings are.

The constants were fitted by maximum likelihood on simulated rooms and open air, with lines, boards
and solid arrays. `python -m tools.bench bearing-sd` checks them.
"""

import math
from collections.abc import Sequence

import numpy as np

from firmware_config.geometry import Geometry

_NOISE, _INFORMATION_FALL, _MISFIT_RISE = 0.75, 0.57, 0.67  # The part that listening on removes.
_ECHO_BIAS = 0.05  # For each unit of misfit. A room repeats its errors, so this part stays.
_SCATTER_SHARE, _KEEP_SCATTER = 0.18, 0.9  # It shows movement, and two sources in one track.
_LINE_FACTOR = 2.0  # A line cannot reject the echoes that lie on its cone.
_LEAST_SD_DEG, MOST_SD_DEG = 0.1, 60.0  # No array is mounted truer; the most says nothing.


class Uncertainty:
    def __init__(self, geometry: Geometry) -> None:
        # From a direction to how its components along the axes change with a radian of azimuth.
        self._turning = geometry.axes @ np.array([[0.0, -1, 0], [1, 0, 0], [0, 0, 0]])
        self._factor = _LINE_FACTOR if geometry.rank == 1 else 1.0
        self._information = self._misfit = self._scatter = self._scatter_weight = 0.0
        self.sd_deg = MOST_SD_DEG

    def update(
        self,
        direction: np.ndarray,
        expected: Sequence[float],
        measured: Sequence[float],
        information: float,
        misfit: float,
    ) -> None:
        """Take one reading of the direction's components along the array's axes.

        `misfit` is the mean of one less the coherence, over the bins that gave the reading.
        """
        turning = self._turning.dot(direction).tolist()
        sensitivity = math.hypot(*turning) + 1e-9
        if self._information:  # The first reading has no other to differ from.
            parts = zip(turning, measured, expected, strict=True)
            miss = sum(slope * (new - old) for slope, new, old in parts) / sensitivity
            self._scatter_weight = self._scatter_weight * _KEEP_SCATTER + information**0.5
            self._scatter += (miss**2 - self._scatter) * information**0.5 / self._scatter_weight
        self._information += information
        self._misfit += (max(misfit, 0) - self._misfit) * information / self._information
        blur = self._factor * math.hypot(
            _NOISE * self._misfit**_MISFIT_RISE / self._information**_INFORMATION_FALL,
            _ECHO_BIAS * self._misfit,
            _SCATTER_SHARE * math.sqrt(self._scatter),
        )
        # At a line's end, or overhead, the error goes with the root of the blur.
        sd_deg = math.degrees(blur / max(sensitivity, math.sqrt(blur / 2)))
        self.sd_deg = min(math.hypot(sd_deg, _LEAST_SD_DEG), MOST_SD_DEG)
