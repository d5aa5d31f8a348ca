"""Metres east and north of a point on the WGS 84 ellipsoid, which is flat enough within earshot."""

import math
from typing import TypeVar

import numpy as np

_EQUATOR_RADIUS_M = 6_378_137.0
_ECCENTRICITY_SQUARED = 6.69437999e-3
_Degrees = TypeVar("_Degrees", float, np.ndarray)


def wrapped_deg(angle_deg: _Degrees) -> _Degrees:
    """In [-180, 180)."""
    return (angle_deg + 180) % 360 - 180


class LocalFrame:
    def __init__(self, latitude: float, longitude: float) -> None:
        self._latitude, self._longitude = latitude, longitude
        squash = 1 - _ECCENTRICITY_SQUARED * math.sin(math.radians(latitude)) ** 2
        across_m = math.radians(_EQUATOR_RADIUS_M) / math.sqrt(squash)
        self._east_m_per_deg = across_m * math.cos(math.radians(latitude))
        self._north_m_per_deg = across_m * (1 - _ECCENTRICITY_SQUARED) / squash

    def to_metres(self, latitude: _Degrees, longitude: _Degrees) -> tuple[_Degrees, _Degrees]:
        """East and north."""
        return (
            wrapped_deg(longitude - self._longitude) * self._east_m_per_deg,
            (latitude - self._latitude) * self._north_m_per_deg,
        )

    def to_degrees(self, east_m: float, north_m: float) -> tuple[float, float]:
        """Latitude and longitude."""
        return (
            self._latitude + north_m / self._north_m_per_deg,
            wrapped_deg(self._longitude + east_m / self._east_m_per_deg),
        )
