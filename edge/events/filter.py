"""Which events the settings want published: by class, level, duration and direction."""

import math
from collections.abc import Callable

from edge.events.detection import Detection
from edge.inference.manifest import UNKNOWN, ModelDescription
from firmware_config.array import Array
from firmware_config.errors import EdgeError
from firmware_config.geometry import Geometry
from firmware_config.settings import Settings


def event_filter(
    settings: Settings, model: ModelDescription, array: Array
) -> Callable[[Detection], bool]:
    """An event starts once it passes, with the onset that it had all along."""
    classes, sectors = settings.classes, settings.ignore_sectors_deg
    least_db = -math.inf if settings.min_level_db is None else settings.min_level_db
    labels = (*model.with_labels(classes or ()).classes, UNKNOWN)
    for name in classes or ():
        if name not in labels:
            raise EdgeError(f"classes: the model has no class {name!r}; use {', '.join(labels)}")
    geometry = Geometry(array)

    def wanted(detection: Detection) -> bool:
        if classes and detection.label not in classes:
            return False
        duration_s = detection.last_heard_s - detection.onset_s
        if detection.level_db < least_db or duration_s < settings.min_duration_s:
            return False
        azimuth, _ = detection.angles_deg(geometry)
        return azimuth is None or not any(
            (azimuth - first) % 360 <= (last - first) % 360 for first, last in sectors
        )

    return wanted
