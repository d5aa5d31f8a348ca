"""What the page shows. The pipeline writes here and never waits; each page reads at its own pace.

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
from edge.service.service import Observer
from firmware_config.geometry import Geometry

_MOST_EVENTS = 200
_TRAIL_POINTS = 48
_LATENCY_BLOCKS = 32
_HEALTH_PERIOD_S = 0.15


class ViewState(Observer):
    def __init__(self, device: str) -> None:
        self.pages = 0  # How many are open. The server counts them.
        self._device = device
        self._lock = threading.Lock()
        self._revision = self._opened_revision = 0
        self._about: dict[str, Any] = {}
        self._events: dict[str, dict[str, Any]] = {}
        self._health: dict[str, Any] = {}
        self._latencies_s: deque[float] = deque(maxlen=_LATENCY_BLOCKS)
        self._samples_read, self._health_due_s = 0, 0.0

    def opened(self, source: Source, listener: Listener) -> None:
        self._source, self._listener, array = source, listener, listener.array
        geometry = Geometry(array)
        about = {
            "device": self._device,
            "source": Path(source.name).name,
            "array": array.name,
            "classes": listener.bundle.manifest.classes,
            "channels": array.channel_map,
            "positions_m": [] if array.ambisonics else geometry.positions_m.tolist(),
            "ambiguity": geometry.ambiguity,
            "mirror_normal": geometry.side.tolist(),
        }
        with self._lock:
            self._opened_revision = self._revision = self._revision + 1
            self._about, self._events, self._samples_read = about, {}, 0

    def heard(self, chunk: Chunk) -> None:
        health = self._health
        if self.pages and time.monotonic() > self._health_due_s:
            self._health_due_s = time.monotonic() + _HEALTH_PERIOD_S
            health = asdict(self._listener.health())
            health["fault"] = self._source.fault or health["fault"]
        with self._lock:
            self._health = health
            self._samples_read += chunk.lost_before + len(chunk.samples)
            if chunk.end_utc_s and len(chunk.samples):
                self._latencies_s.append(time.time() - chunk.end_utc_s)

    def send(self, message: Message) -> None:
        with self._lock:
            self._revision += 1
            before = self._events.pop(message["id"], {})
            trail = [*before.get("trail", []), (message["azimuth"], message["elevation"])]
            self._events[message["id"]] = {
                **message,
                "trail": trail[-_TRAIL_POINTS:],
                "revision": self._revision,
            }
            if len(self._events) > _MOST_EVENTS:
                ended = (key for key, event in self._events.items() if event["phase"] == "end")
                del self._events[next(ended)]

    def news_since(self, revision: int) -> tuple[int, dict[str, Any]]:
        """The present revision, and all that a page which has seen `revision` lacks."""
        with self._lock:
            if not self._about:
                return 0, {}
            latencies_ms = [round(each * 1000, 1) for each in self._latencies_s]
            news = {
                "t": self._samples_read / self._listener.sample_rate_hz,
                "events": [each for each in self._events.values() if each["revision"] > revision],
                "latency_ms": median_high(latencies_ms) if latencies_ms else None,
                "worst_latency_ms": max(latencies_ms, default=None),
                **self._health,
            }
            if revision < self._opened_revision:
                news["about"] = self._about
            return self._revision, news
