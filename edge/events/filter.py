"""Which sources the settings want published: by class, and by where they are."""

from collections.abc import Callable

from edge.events.detection import Detection
from edge.inference.manifest import UNKNOWN, ModelDescription
from firmware_config.array import Array
from firmware_config.errors import EdgeError
from firmware_config.geometry import Geometry
from firmware_config.settings import Settings


def event_filter(
    settings: Settings, model: ModelDescription, array: Array
) -> Callable[[Detection], bool] | None:
    """None if every source is wanted."""
    classes, sectors = settings.classes, settings.ignore_sectors_deg
    if not (classes or sectors):
        return None
    labels = (*model.classes, UNKNOWN)
    for name in classes or ():
        if name not in labels:
            raise EdgeError(f"classes: the model has no class {name!r}; use {', '.join(labels)}")
    geometry = Geometry(array)

    def wanted(detection: Detection) -> bool:
        if classes and detection.label not in classes:
            return False
        azimuth, _ = geometry.angles_deg(detection.direction)
        return azimuth is None or not any(
            (azimuth - first) % 360 <= (last - first) % 360 for first, last in sectors
        )

    return wanted
