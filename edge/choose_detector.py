"""Give a model the detector of its kind."""

from edge.any_array import AnyArrayDetector
from edge.bound.detector import ArrayBoundDetector
from edge.detector import Detector, FrameClock
from edge.inference.backend import Backend
from edge.inference.manifest import ModelDescription
from edge.localize.geometry import Geometry


def open_detector(
    description: ModelDescription,
    backend: Backend,
    geometry: Geometry,
    source_rate_hz: int,
    clock: FrameClock,
) -> Detector:
    kind = ArrayBoundDetector if description.bound else AnyArrayDetector
    return kind(description, backend, geometry, source_rate_hz, clock)
