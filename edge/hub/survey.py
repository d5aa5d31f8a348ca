"""How far a device's bearings are off beyond what it says, as learnt from rays that should meet.

A device knows nothing of an error in its heading or its place. Surveyors estimate such a variance
from misclosures. Here it is a posterior over a few sizes, which begins wide.
"""

import math

from edge.hub.geodesy import wrapped_deg

_SIZES_DEG = (0.0, 0.25, 0.5, 1.0, 2.0, 4.0)
_PRIOR = (0.1, 0.1, 0.2, 0.3, 0.27, 0.03)
_DOUBT = 1e-3  # The share of the prior that returns with each sound, for an array that is knocked.
_STRAY_SHARE, _STRAY_SD_DEG = 0.2, 8.0  # Misclosures from echoes, and from sounds that blend.
_NEW_DIRECTION_DEG = 5.0  # Sounds from one place repeat one misclosure, which may be lucky.


class Survey:
    def __init__(self) -> None:
        self._bearing_deg: float | None = None
        self._believe(list(_PRIOR))

    def learn(self, bearing_deg: float, misclosure_deg: float, stated_sd_deg: float) -> None:
        """The misclosure would have the standard deviation stated, were the survey perfect."""
        last_deg = self._bearing_deg
        if last_deg is not None and abs(wrapped_deg(bearing_deg - last_deg)) < _NEW_DIRECTION_DEG:
            return
        self._bearing_deg = bearing_deg
        stray = _STRAY_SHARE * _density(misclosure_deg, _STRAY_SD_DEG) + 1e-12
        likelihoods = [
            stray + (1 - _STRAY_SHARE) * _density(misclosure_deg, math.hypot(stated_sd_deg, size))
            for size in _SIZES_DEG
        ]
        parts = zip(self._posterior, _PRIOR, likelihoods, strict=True)
        self._believe([(old + _DOUBT * prior) * likelihood for old, prior, likelihood in parts])

    def _believe(self, weights: list[float]) -> None:
        total = sum(weights)
        self._posterior = [each / total for each in weights]
        self.sd_deg = sum(p * size for p, size in zip(self._posterior, _SIZES_DEG, strict=True))


def _density(value: float, sd: float) -> float:
    return math.exp(-((value / sd) ** 2) / 2) / sd
