"""An event as it stands after one block, which is what both kinds of model give the pipeline."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from edge.events.message import EndedBy
from edge.inference.fixed_array import Angle
from edge.localize.track import Track
from firmware_config.geometry import Geometry

# From a frame's number since the last gap to its centre, in seconds of stream.
FrameClock = Callable[[float], float]


class Detection(NamedTuple):
    """An event as it stands after one block. Times are seconds of stream."""

    key: object
    label: str
    confidence: float
    direction: np.ndarray
    level_db: float
    onset_s: float
    last_heard_s: float
    blind_to: Angle | None = None  # An angle that the model does not tell.
    track: Track | None = None  # None for a fixed-array model. Several events can share one.
    is_located: bool = True  # If not, `direction` means nothing.
    direction_sd_deg: float | None = None
    ended_by: EndedBy | None = None  # Set in the last one. An event that just goes fell silent.

    def angles_deg(self, geometry: Geometry) -> tuple[float | None, float | None]:
        """Azimuth and elevation, with None for what cannot be told."""
        azimuth, elevation = geometry.angles_deg(self.direction)
        return (
            azimuth if self.is_located and self.blind_to != "azimuth" else None,
            elevation if self.is_located and self.blind_to != "elevation" else None,
        )
