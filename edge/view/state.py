"""What a device's page shows. The pipeline writes here and never waits; pages read at their pace.

Nothing is queued for a page, so one that falls behind costs no memory and skips to the present.
"""

import threading
import time
from collections import deque
from dataclasses import asdict
from pathlib import Path
from statistics import median_high
from typing import Any

from edge.audio.source import Chunk, Source
from edge.events.message import Message
from edge.pipeline.listener import Listener
from edge.service.observer import Observer
from firmware_config.geometry import Geometry

_MOST_EVENTS = 200
_TRAIL_POINTS = 48
_LATENCY_BLOCKS = 32
_HEALTH_PERIOD_S = 0.15  # Less than the quarter second that a level covers, so no clap is missed.
_NO_ARRAY = {"classes": [], "channels": [], "positions_m": [], "ambiguity": "none"}


class ViewState(Observer):
    def __init__(self, device: str) -> None:
        self.pages = 0
        self._lock = threading.Lock()
        self._revision = self._about_revision = 1
        # `began_s` is the length of the run's earlier recordings.
        self._about: dict[str, Any] = {"device": device, "began_s": 0.0, **_NO_ARRAY}
        self._events: dict[str, dict[str, Any]] = {}
        self._health: dict[str, Any] = {}
        self._latencies_s: deque[float] = deque(maxlen=_LATENCY_BLOCKS)
        self._read_s = self._health_due_s = 0.0

    def waiting(self, cause: str) -> None:
        self._health = {"fault": cause}

    def opened(self, source: Source, listener: Listener) -> None:
        self._source, self._listener, array = source, listener, listener.array
        geometry = Geometry(array)
        about = self._about | {
            "began_s": self._about["began_s"] + self._read_s,
            "source": Path(source.name).name,
            "array": array.name,
            "classes": listener.bundle.manifest.classes,
            "channels": array.channel_map,
            "positions_m": [] if array.ambisonics else geometry.positions_m.tolist(),
            "ambiguity": geometry.ambiguity,
            "mirror_normal": geometry.side.tolist(),
        }
        with self._lock:
            self._about_revision = self._revision = self._revision + 1
            self._about, self._read_s, self._health = about, 0.0, self._health | {"fault": None}

    def heard(self, chunk: Chunk) -> None:
        health = self._health
        if self.pages and time.monotonic() > self._health_due_s:
            self._health_due_s = time.monotonic() + _HEALTH_PERIOD_S
            health = asdict(self._listener.health())
            if self._source.fault:
                health["fault"] = self._source.fault
                for microphone in health["microphones"]:
                    microphone.update(state="no audio", level_db=None)
        with self._lock:
            self._health = health
            self._read_s += (chunk.lost_before + len(chunk.samples)) / self._source.rate_hz
            if chunk.end_utc_s and len(chunk.samples):
                self._latencies_s.append(time.time() - chunk.end_utc_s)

    def send(self, message: Message) -> None:
        with self._lock:
            self._revision += 1
            before = self._events.pop(message["id"], {})
            self._events[message["id"]] = {
                **message,
                "began_s": self._about["began_s"],
                "trail": [*before.get("trail", []), message["azimuth"]][-_TRAIL_POINTS:],
                "revision": self._revision,
            }
            if len(self._events) > _MOST_EVENTS:
                ended = (key for key, event in self._events.items() if event["phase"] == "end")
                del self._events[next(ended)]

    def news_since(self, revision: int) -> tuple[int, dict[str, Any]]:
        with self._lock:
            latencies_ms = [round(each * 1000, 1) for each in self._latencies_s]
            news = {
                "t": round(self._read_s, 3),
                "events": [each for each in self._events.values() if each["revision"] > revision],
                "latency_ms": median_high(latencies_ms) if latencies_ms else None,
                "worst_latency_ms": max(latencies_ms, default=None),
                **self._health,
            }
            if revision < self._about_revision:
                news["about"] = self._about
            return self._revision, news
