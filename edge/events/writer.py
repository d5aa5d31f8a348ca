"""Turn sources into messages: one start, an update when name or direction changes, one end."""

import math
import secrets
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timezone

from edge.events.detection import Detection
from edge.events.message import Message, Phase
from firmware_config.geometry import Geometry

_TURNED_COSINE = math.cos(math.radians(2.5))


@dataclass
class _Event:
    id: str
    time: str
    told: Detection
    latest: Detection
    geometry: Geometry  # Of the microphones that last heard it.


class EventWriter:
    def __init__(
        self, device: str, geometry: Geometry, wanted: Callable[[Detection], bool] | None = None
    ) -> None:
        self._device, self.geometry, self._wanted = device, geometry, wanted
        self._run = secrets.token_hex(4)
        self._events_started = self._messages_sent = 0
        self._open: dict[object, _Event] = {}

    def update(
        self, detections: list[Detection], now_s: float, start_utc_s: float
    ) -> list[Message]:
        """An open event that is not among `detections` has ended."""
        present = {detection.key for detection in detections}
        ended = [self._open.pop(key) for key in list(self._open) if key not in present]
        messages = [self._message(event, "end", now_s) for event in ended]
        for detection in detections:
            event = self._open.get(detection.key)
            if event is None:
                if self._wanted and not self._wanted(detection):
                    continue
                event = self._open[detection.key] = self._start(detection, start_utc_s)
                messages.append(self._message(event, "start", now_s))
                continue
            reshaped = self.geometry.rank != event.geometry.rank
            event.latest, event.geometry = detection, self.geometry
            turned = detection.direction.dot(event.told.direction) < _TURNED_COSINE
            if turned or reshaped or detection.label != event.told.label:
                messages.append(self._message(event, "update", now_s))
        return messages

    def finish(self, detections: list[Detection], now_s: float) -> list[Message]:
        """End every open event, as it stands in `detections`."""
        for detection in detections:
            if event := self._open.get(detection.key):
                event.latest = detection
        return self.update([], now_s, 0)

    def _start(self, detection: Detection, start_utc_s: float) -> _Event:
        self._events_started += 1
        onset = datetime.fromtimestamp(start_utc_s + detection.onset_s, timezone.utc)
        time = onset.isoformat(timespec="milliseconds").replace("+00:00", "Z")
        identity = f"{self._run}-{self._events_started}"
        return _Event(identity, time, detection, detection, self.geometry)

    def _message(self, event: _Event, phase: Phase, now_s: float) -> Message:
        detection = event.told = event.latest
        azimuth, elevation = event.geometry.angles_deg(detection.direction)
        azimuth = None if detection.blind_to == "azimuth" else azimuth
        elevation = None if detection.blind_to == "elevation" else elevation
        self._messages_sent += 1
        return {
            "schema": 1,
            "device": self._device,
            "id": event.id,
            "seq": self._messages_sent - 1,
            "phase": phase,
            "label": detection.label,
            "confidence": round(detection.confidence, 2),
            # Wrapped after rounding, so that 179.96 does not come out as 180.
            "azimuth": None
            if azimuth is None
            else ((round(azimuth * 10) + 1800) % 3600 - 1800) / 10,
            "elevation": None if elevation is None else round(elevation * 10) / 10,
            "ambiguity": event.geometry.ambiguity,
            "level_db": round(detection.level_db, 1),
            "onset": round(detection.onset_s, 3),
            "offset": round(detection.last_heard_s, 3) if phase == "end" else None,
            "t": round(now_s, 3),
            "time": event.time,
        }
