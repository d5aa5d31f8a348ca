"""The hub's demo: three simulated devices, each a real pipeline, with no broker between."""

import json
import math
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing
from itertools import count
from typing import TYPE_CHECKING

from edge.demo.site import ARRAY, DEVICES, ORIGIN, SITE_S, SOURCES, render_device
from edge.demo.sounds import RATE_HZ
from edge.hub.geodesy import LocalFrame
from edge.hub.hub import Hub, News
from edge.hub.position import PositionMessage, utc_seconds
from edge.hub.store import Store
from edge.pipeline.listener import Listener
from firmware_config.array_file import load_array

if TYPE_CHECKING:
    from rich.table import Table

_BLOCK_SAMPLES = 1024
_FRAME = LocalFrame(*ORIGIN)


def play(start_utc_s: float, endless: bool) -> Iterator[tuple[Hub, News]]:
    """A step for each block: once at full speed, or over and over at live pace."""
    array = load_array(ARRAY)
    with ExitStack() as stack:
        hub, devices = Hub(stack.enter_context(closing(Store())), 0), []
        for device in DEVICES:
            latitude, longitude = _FRAME.to_degrees(*device.place_m)
            status = {"latitude": latitude, "longitude": longitude, "state": "listening"}
            payload = json.dumps(status | {"heading_deg": device.heading_deg}).encode()
            hub.receive(f"edge/{device.name}/status", payload, 0)
            listener = Listener(array, name=device.name, heading_deg=device.heading_deg)
            devices.append((stack.enter_context(listener), render_device(device, array)))
        samples, began_s = SITE_S * RATE_HZ, time.monotonic()
        for first in count(0, _BLOCK_SAMPLES) if endless else range(0, samples, _BLOCK_SAMPLES):
            now_s = (first + _BLOCK_SAMPLES) / RATE_HZ
            if endless:
                time.sleep(max(0, began_s + now_s - time.monotonic()))
            for listener, audio in devices:
                block = audio[first % samples :][:_BLOCK_SAMPLES]
                for message in listener.process(block, start_utc_s + now_s):
                    topic = f"edge/{message['device']}/events"
                    hub.receive(topic, json.dumps(message).encode(), now_s)
            yield hub, hub.step(now_s)


def comparison(messages: list[PositionMessage], start_utc_s: float) -> "Table":
    """Each position's last word, beside the nearest of the sounds that were played then."""
    from rich.table import Table

    table = Table("played", "found", "error", "radius", title="label, metres east and north")
    unplaced = list(SOURCES)
    for message in {each["id"]: each for each in messages}.values():
        found_m = _FRAME.to_metres(message["latitude"], message["longitude"])
        time_s = utc_seconds(message["time"]) - start_utc_s
        errors_m = {
            e: math.dist(e.place_m(time_s), found_m) for e in unplaced if e.sounds_at(time_s)
        }
        played, error = "nothing", ""
        if source := min(errors_m, key=errors_m.__getitem__, default=None):
            played, error = _cell(source.label, source.place_m(time_s)), f"{errors_m[source]:.1f} m"
            unplaced.remove(source)
        table.add_row(played, _cell(message["label"], found_m), error, f"{message['radius_m']} m")
    for source in unplaced:
        table.add_row(_cell(source.label, source.start_m), "nothing")
    return table


def _cell(label: str, place_m: tuple[float, ...]) -> str:
    return f"{label:<8} {place_m[0]:4.0f} {place_m[1]:4.0f}"
