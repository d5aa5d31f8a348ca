"""Home Assistant's MQTT discovery, and the one notice that it gets of each event."""

import json
import time
from collections.abc import Mapping
from typing import Any

from edge.events.message import Message
from edge.inference.manifest import UNKNOWN
from edge.publish.topics import plain_name, topic

_ATTRIBUTES = ("azimuth", "elevation", "confidence", "level_db", "id", "time")
_LASTING_S = 3.0


def discovery(device: str, status: Mapping[str, Any]) -> dict[str, str]:
    """Payloads to retain, by topic."""
    node = f"edge-seld-{plain_name(device)}"
    sound = {"state_topic": topic(device, "sound")}
    entities: dict[tuple[str, str], dict[str, Any]] = {
        ("event", "sound"): sound
        | {"icon": "mdi:waveform", "event_types": [*status["classes"], UNKNOWN]},
        ("sensor", "bearing"): sound
        | {
            "icon": "mdi:compass",
            "value_template": "{{ value_json.azimuth }}",
            "unit_of_measurement": "°",
        },
        ("sensor", "state"): {
            "state_topic": topic(device, "status"),
            "value_template": "{{ value_json.state }}",
            "entity_category": "diagnostic",
        },
    }
    shared = {
        "availability_topic": topic(device, "availability"),
        "qos": 1,
        "device": {
            "identifiers": [node],
            "name": device,
            "model": "edge-seld",
            "sw_version": status["version"],
        },
    }
    return {
        f"homeassistant/{component}/{node}/{name}/config": json.dumps(
            {"name": name.title(), "unique_id": f"{node}-{name}", **entity, **shared}
        )
        for (component, name), entity in entities.items()
    }


def notice(message: Message) -> str:
    fields: Mapping[str, Any] = message
    return json.dumps({"event_type": message["label"]} | {key: fields[key] for key in _ATTRIBUTES})


class NoticePicker:
    """Picks one message of each event: the end, whose name is the best.

    A sound that keeps one name for long is told of sooner, or a siren would wait until it stopped.
    """

    def __init__(self) -> None:
        self._named: dict[str, tuple[float, Message]] = {}  # Since when, and the latest message.
        self._told: set[str] = set()

    @property
    def is_waiting(self) -> bool:
        return bool(self._named)

    def picks(self, message: Message) -> bool:
        """Give it every message."""
        event, now_s = message["id"], time.monotonic()
        since_s, before = self._named.pop(event, (now_s, message))
        told = event in self._told
        if message["phase"] == "end":
            self._told.discard(event)
            return not told
        if message["label"] != UNKNOWN and not told:
            self._named[event] = since_s if message["label"] == before["label"] else now_s, message
        return False

    def pick_lasting(self) -> list[Message]:
        due_s = time.monotonic() - _LASTING_S
        lasting = [event for event, (since_s, _) in self._named.items() if since_s <= due_s]
        self._told.update(lasting)
        return [self._named.pop(event)[1] for event in lasting]
