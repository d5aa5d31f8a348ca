"""Made-up devices for a hub: their statuses, and their messages about a sound at a known place."""

import json
import math
import signal
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from subprocess import Popen
from typing import Any

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from edge.hub.geodesy import LocalFrame
from edge.hub.position import utc_text
from tests.support.broker import Mosquitto, parsed, wait_until
from tests.support.commands import start

Place = tuple[float, float]  # Metres east and north.
Fields = dict[str, Any]

FRAME = LocalFrame(60.0, 10.0)
PLACES_M = {"gate": (0.0, 0.0), "barn": (200.0, 0.0), "mast": (100.0, 173.2)}
NOON_S = 1_800_014_400.0
_numbers = count()


def status(place_m: Place, **fields: Any) -> Fields:
    latitude, longitude = FRAME.to_degrees(*place_m)
    place = {"latitude": latitude, "longitude": longitude, "heading_deg": 0.0}
    return {"state": "listening", "faults": [], "clock_synchronised": True} | place | fields


def bearing_deg(device_m: Place, source_m: Place) -> float:
    return math.degrees(math.atan2(source_m[0] - device_m[0], source_m[1] - device_m[1])) % 360


def event(
    device: str,
    source_m: Place,
    time_s: float = 0.0,
    *,
    places_m: Mapping[str, Place] = PLACES_M,
    label: str = "gunshot",
    off_deg: float = 0.0,
    length_s: float = 0.5,
    velocity_m_s: Place = (0.0, 0.0),
    **fields: Any,
) -> list[Fields]:
    """A start, a naming update, updates while it moves, and the end. `t` counts from noon."""
    identity, onset_s, device_m = f"{device}-{next(_numbers)}", 0.0, places_m[device]
    moves_s = [step / 2 for step in range(1, math.ceil(2 * length_s))] * any(velocity_m_s)
    steps = [("start", 0.0), *(("update", s) for s in [0.2, *moves_s]), ("end", length_s)]
    messages: list[Fields] = []
    for phase, since_s in steps:
        now_m = source_m[0] + velocity_m_s[0] * since_s, source_m[1] + velocity_m_s[1] * since_s
        heard_s = time_s + since_s + math.dist(device_m, now_m) / 343
        onset_s = onset_s or heard_s
        message = {
            "schema": 1,
            "device": device,
            "id": identity,
            "seq": next(_numbers),
            "phase": phase,
            "label": label if messages else "unknown",
            "confidence": 0.9,
            "ambiguity": "up_down",
            "onset": onset_s,
            "offset": heard_s if phase == "end" else None,
            "t": heard_s + (1.2 if phase == "end" else 0.06),
            "time": utc_text(NOON_S + onset_s),
            "bearing": (bearing_deg(device_m, now_m) + off_deg) % 360,
            "bearing_sd": 1.0,
        }
        messages.append(message | fields)
    return messages


def sound(source_m: Place, time_s: float = 0.0, **options: Any) -> list[Fields]:
    """Its messages from every device."""
    devices = options.get("places_m", PLACES_M)
    return [each for device in devices for each in event(device, source_m, time_s, **options)]


def error_m(position: Mapping[str, Any], source_m: Place) -> float:
    return math.dist(FRAME.to_metres(position["latitude"], position["longitude"]), source_m)


class Devices:
    """Publishes for any number of them."""

    def __init__(self, broker: Mosquitto) -> None:
        self.client = Client(CallbackAPIVersion.VERSION2)
        self.client.connect("127.0.0.1", broker.port)
        self.client.loop_start()

    def announce(self, statuses: Mapping[str, Fields]) -> None:
        for name, fields in statuses.items():
            sent = self.client.publish(f"edge/{name}/status", json.dumps(fields), 1, retain=True)
        sent.wait_for_publish(60)

    def send(self, messages: list[Fields], wait: bool = True) -> None:
        for each in messages:
            sent = self.client.publish(f"edge/{each['device']}/events", json.dumps(each), 1)
        if wait:
            sent.wait_for_publish(60)

    def close(self) -> None:
        self.client.disconnect()
        self.client.loop_stop()


@contextmanager
def running_hub(
    broker: Mosquitto, state_dir: Path, *options: object, name: str = "hub"
) -> Iterator["Popen[str]"]:
    """edge-hub, once it is online. It is stopped as a service manager would stop it."""
    statuses = broker.subscribe(f"edge-hub/{name}/status")
    common = "--mqtt", broker.url, "--state-dir", state_dir, "--name", name
    with start("edge-hub", *common, *options) as process:
        try:
            wait_until(lambda: parsed([each for each in statuses if not each.retain]), 60)
            yield process
        finally:
            process.send_signal(signal.SIGTERM)
            process.wait()
