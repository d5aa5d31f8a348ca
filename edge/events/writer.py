"""Turn detections into messages: one start, an update when name or direction changes, one end."""

import math
import secrets
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timezone

from edge.events.compass import compass_bearing
from edge.events.detection import Detection
from edge.events.message import EndedBy, Message, Phase
from firmware_config.geometry import Geometry

_TURNED_COSINE = math.cos(math.radians(2.5))  # Less follows closer, with more updates.


@dataclass
class _Event:
    id: str
    time: str
    told: Detection
    latest: Detection
    geometry: Geometry  # Of the microphones that last heard it.
    told_rank: int = 0


class EventWriter:
    def __init__(
        self,
        device: str,
        geometry: Geometry,
        wanted: Callable[[Detection], bool] | None = None,
        heading_deg: float | None = None,
        save_clip: Callable[[Detection, Message], str | None] | None = None,
    ) -> None:
        self._heading_deg, self._save_clip = heading_deg, save_clip
        self._device, self.geometry, self._wanted = device, geometry, wanted or (lambda _: True)
        self._run = secrets.token_hex(4)
        self._events_started = self._messages_sent = 0
        self._open: dict[object, _Event] = {}

    def update(
        self, detections: list[Detection], now_s: float, start_utc_s: float
    ) -> list[Message]:
        """An open event that is not among `detections` has ended."""
        present = {detection.key for detection in detections}
        messages = [self._end(key, now_s) for key in list(self._open) if key not in present]
        for detection in detections:
            event = self._open.get(detection.key)
            if event is None:
                if not detection.ended_by and self._wanted(detection):
                    event = self._open[detection.key] = self._start(detection, start_utc_s)
                    messages.append(self._message(event, "start", now_s))
            elif not self._take(event, detection) or detection.ended_by:
                messages.append(self._end(detection.key, now_s))
            elif self._has_news(event):
                messages.append(self._message(event, "update", now_s))
        return messages

    def finish(self, detections: list[Detection], now_s: float) -> list[Message]:
        """The stream has stopped: end every open event, as it stands in `detections`."""
        for detection in detections:
            if event := self._open.get(detection.key):
                self._take(event, detection)
        return [self._end(key, now_s, "gap") for key in list(self._open)]

    def _take(self, event: _Event, detection: Detection) -> bool:
        """False for a new name that was not asked for. The event then ends under its old one."""
        if detection.label != event.told.label and not self._wanted(detection):
            return False
        event.latest = detection
        if not detection.ended_by:  # It may have ended because the microphones changed.
            event.geometry = self.geometry
        return True

    def _has_news(self, event: _Event) -> bool:
        told, latest = event.told, event.latest
        return (
            (latest.label, latest.is_located, event.geometry.rank)
            != (told.label, told.is_located, event.told_rank)
        ) or (latest.is_located and latest.direction.dot(told.direction) < _TURNED_COSINE)

    def _end(self, key: object, now_s: float, cause: EndedBy = "silence") -> Message:
        event = self._open.pop(key)
        message = self._message(event, "end", now_s)
        message["ended_by"] = event.latest.ended_by or cause
        if self._save_clip:
            message["clip"] = self._save_clip(event.latest, message)
        return message

    def _start(self, detection: Detection, start_utc_s: float) -> _Event:
        self._events_started += 1
        onset = datetime.fromtimestamp(start_utc_s + detection.onset_s, timezone.utc)
        time = onset.isoformat(timespec="milliseconds").replace("+00:00", "Z")
        identity = f"{self._run}-{self._events_started}"
        return _Event(identity, time, detection, detection, self.geometry)

    def _message(self, event: _Event, phase: Phase, now_s: float) -> Message:
        detection = event.told = event.latest
        event.told_rank = event.geometry.rank
        azimuth, elevation = detection.angles_deg(event.geometry)
        bearing, bearing_sd = compass_bearing(
            azimuth, detection.direction_sd_deg, self._heading_deg
        )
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
            "ended_by": None,
            "bearing": bearing,
            "bearing_sd": bearing_sd,
            "clip": None,
        }
