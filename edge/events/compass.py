"""From an array's own azimuth to a compass bearing, clockwise from true north."""

import math

from firmware_config.geometry import Geometry

_UNSTATED_SD_DEG = 10.0  # For a fixed-array model, which gives none: about its usual error.
_UPRIGHT_SINE = 0.5  # A board tilted further than 60° mirrors bearings, and not elevations.


def compass_bearing(
    azimuth_deg: float | None, sd_deg: float | None, heading_deg: float | None
) -> tuple[float | None, float | None]:
    """A message's `bearing` and `bearing_sd`."""
    if azimuth_deg is None or heading_deg is None:
        return None, None
    # Wrapped after rounding, so that 359.96 does not come out as 360.
    bearing_deg = round((heading_deg - azimuth_deg) * 10) % 3600 / 10
    return bearing_deg, max(0.1, round(_UNSTATED_SD_DEG if sd_deg is None else sd_deg, 1))


def mirror_axis_deg(geometry: Geometry) -> float | None:
    """The azimuth, in [0, 180), of the line across which the array confuses azimuths.

    That is a line array's own line, or an upright board's edge. Other arrays have none.
    """
    x, y, z = geometry.side
    if geometry.rank not in (1, 2) or abs(z) > _UPRIGHT_SINE:
        return None
    return round(math.degrees(math.atan2(y, x)) + 90, 1) % 180
