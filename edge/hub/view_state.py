"""What the hub's page shows. The hub writes here and never waits; pages read at their own pace."""

import threading
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict
from typing import Any

from edge.hub.files import as_csv, as_geojson
from edge.hub.fleet import Device
from edge.hub.hub import Counters, Hub, News
from edge.hub.position import Position

MOST_POSITIONS = 1000
_MOST_RAYS = 60
_RAY_S = 2.0  # How long a ray is shown after its sound.

_Fields = dict[str, Any]


class SiteState:
    def __init__(self, name: str, earlier: Iterable[Position] = ()) -> None:
        self.pages = 0
        self._name, self._lock, self._revision = name, threading.Lock(), 1
        self._devices: dict[str, _Fields] = {}
        self._positions: dict[str, _Fields] = {}
        self._rays: dict[tuple[str, str], _Fields] = {}
        self._counters, self._faults = Counters(), list[str]()
        for position in earlier:
            self._keep(position, seen_s=-1e9)

    @property
    def downloads(self) -> dict[str, Callable[[], str]]:
        return {
            "/positions.csv": lambda: as_csv(self._in_order()),
            "/positions.geojson": lambda: as_geojson(self._in_order()),
        }

    def show(self, hub: Hub, news: News, faults: Sequence[str]) -> None:
        now_s, devices = time.monotonic(), hub.fleet.devices
        with self._lock:
            self._revision += 1
            self._counters, self._faults = hub.counters, list(faults)
            for name in sorted(news.devices):
                about = _describe(devices[name]) if name in devices else {"state": None}
                if not about.items() <= self._devices.get(name, {}).items():
                    self._devices[name] = {"name": name, **about, "revision": self._revision}
            for event in news.events:
                if device := devices.get(event.device):
                    ray = {
                        "device": event.device,
                        "label": event.label,
                        "bearings": device.bearings_deg(event.trail[-2], event.ambiguity),
                        "until_s": now_s + _RAY_S + event.until_s - event.heard_s,
                    }
                    _put_last(self._rays, event.key, ray, _MOST_RAYS)
            for position in news.positions:
                self._keep(position, now_s)

    def news_since(self, revision: int) -> tuple[int, _Fields]:
        now_s = time.monotonic()
        with self._lock:
            return self._revision, {
                "name": self._name,
                "now": now_s,
                "faults": self._faults,
                "counters": asdict(self._counters),
                "rays": [each for each in self._rays.values() if each["until_s"] > now_s],
                "devices": [e for e in self._devices.values() if e["revision"] > revision],
                "positions": [e for e in self._positions.values() if e["revision"] > revision],
            }

    def _keep(self, position: Position, seen_s: float) -> None:
        message = position.message
        fields = {
            **message,
            "devices": sorted(position.bearings_deg),
            "bearings": position.bearings_deg,
            # A moving source keeps its row.
            "first": self._positions.get(message["id"], {}).get("first", message["time"]),
            "seen_s": seen_s,
            "revision": self._revision,
        }
        _put_last(self._positions, message["id"], fields, MOST_POSITIONS)

    def _in_order(self) -> list[_Fields]:
        with self._lock:
            return sorted(self._positions.values(), key=lambda each: each["first"])


def _put_last(kept: dict[Any, _Fields], key: object, fields: _Fields, most: int) -> None:
    kept.pop(key, None)
    kept[key] = fields
    if len(kept) > most:
        del kept[next(iter(kept))]


def _describe(device: Device) -> _Fields:
    status = device.status
    faults = [*status.faults, *device.setup_faults]
    state = (status.state or "online") if device.is_online else "offline"
    return {
        "state": state.replace("_", " "),
        "faults": faults,
        "is_well": state in ("listening", "online") and not faults,
        "latitude": status.latitude if device.place else None,
        "longitude": status.longitude,
        "heading_deg": status.heading_deg,
    }
