"""A hub's CPU, memory and delay with a large fleet of made-up devices, through mosquitto."""

import json
import math
import os
import re
import tempfile
import threading
import time
from collections import deque
from contextlib import closing
from pathlib import Path

import numpy as np

from tests.support.broker import Mosquitto
from tests.support.site import Devices, Fields, Place, error_m, event, running_hub, status
from tools.bench import Result
from tools.field.rig import cpu_s

_SPACING_M, _MESSAGES_EACH = 200.0, 3
_LABELS = ("gunshot", "dog", "speech", "siren")
_STATUS_EVERY_S = 10


def run(
    devices: int = 1000, messages_per_s: int = 500, seconds: int = 40, hearers: int = 3
) -> Result:
    """The devices stand in a grid. The nearest hear each sound, and all send statuses too."""
    side = math.ceil(math.sqrt(devices))
    places_m = {
        f"d{n}": (_SPACING_M * (n % side), _SPACING_M * (n // side)) for n in range(devices)
    }
    sources_m, messages = _traffic(places_m, messages_per_s, seconds, hearers)
    with tempfile.TemporaryDirectory() as folder, closing(Mosquitto(Path(folder))) as broker:
        broker.start()
        received = broker.subscribe("edge-hub/positions")
        with closing(Devices(broker)) as fleet, running_hub(broker, Path(folder)) as hub:
            for task in Path(f"/proc/{hub.pid}/task").iterdir():
                os.sched_setaffinity(int(task.name), {max(os.sched_getaffinity(0))})
            threading.Thread(target=deque, args=(hub.stdout, 0), daemon=True).start()
            fleet.announce({name: status(place_m) for name, place_m in places_m.items()})
            time.sleep(2)
            before_s = cpu_s(hub.pid)
            started_s, memory_mb = _send(fleet, places_m, messages, seconds, hub.pid)
            time.sleep(3)
            spent_s = cpu_s(hub.pid) - before_s
    delays_s, placed, positions = [], set(), {}
    for each in received:
        position = json.loads(each.payload)
        if position["id"] not in positions:
            delays_s.append(each.timestamp - sorted(started_s[e] for e in position["events"])[-1])
        positions[position["id"]] = position
    for position in positions.values():
        source_m, *others = {sources_m[each] for each in position["events"]}
        if not others and error_m(position, source_m) < 3 * position["radius_m"]:
            placed.add(source_m)
    return {
        "messages": len(messages),
        "share_of_one_core": round(spent_s / seconds, 3),
        "memory_mb_by_quarter": memory_mb,
        "delay_s": {"median": round(np.median(delays_s), 2), "worst": round(max(delays_s), 2)},
        "sounds": len(set(sources_m.values())),
        "placed": len(placed),
        "other_positions": len(positions) - len(placed),
    }


def _traffic(
    places_m: dict[str, Place], messages_per_s: int, seconds: int, hearers: int
) -> tuple[dict[str, Place], list[Fields]]:
    """Each event's source, and the messages in the order of sending."""
    rng, names, grid_m = np.random.default_rng(0), list(places_m), np.array([*places_m.values()])
    sources_m, messages = {}, []
    for time_s in rng.uniform(0, seconds, messages_per_s * seconds // hearers // _MESSAGES_EACH):
        source_m, label = tuple(rng.uniform(0, grid_m.max(axis=0))), str(rng.choice(_LABELS))
        for index in np.argsort(np.hypot(*(grid_m - source_m).T))[:hearers]:
            heard_s, off_deg = time_s + rng.uniform(0, 0.06), rng.normal()
            messages += event(
                names[index], source_m, heard_s, places_m=places_m, label=label, off_deg=off_deg
            )
            sources_m[messages[-1]["id"]] = source_m
    return sources_m, sorted(messages, key=lambda each: each["t"])


def _send(
    fleet: Devices, places_m: dict[str, Place], messages: list[Fields], seconds: int, pid: int
) -> tuple[dict[str, float], list[float]]:
    """When each event's start was sent, and the hub's memory after each quarter."""
    began_s, names, statuses = time.monotonic(), list(places_m), 0
    started_s: dict[str, float] = {}
    memory_mb: list[float] = []
    for message in messages:
        time.sleep(max(0, began_s + message["t"] - time.monotonic()))
        started_s.setdefault(message["id"], time.monotonic())
        fleet.send([message], wait=False)
        while statuses < message["t"] * len(names) / _STATUS_EVERY_S:
            name, statuses = names[statuses % len(names)], statuses + 1
            fleet.client.publish(f"edge/{name}/status", json.dumps(status(places_m[name])), 1, True)
        if message["t"] > seconds * (len(memory_mb) + 1) / 4:
            [resident_kb] = re.findall(r"VmRSS:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
            memory_mb.append(round(int(resident_kb) * 1024 / 1e6, 1))
    return started_s, memory_mb
