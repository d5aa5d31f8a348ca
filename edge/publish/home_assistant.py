"""Home Assistant's MQTT discovery, and the one notice that it gets of each event."""

import json
from collections.abc import Mapping
from typing import Any

from edge.inference.manifest import UNKNOWN
from edge.message import Message
from edge.publish.topics import plain_name, topic

_ATTRIBUTES = ("azimuth", "elevation", "confidence", "level_db", "id", "time")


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


def notice(payload: bytes) -> str:
    """From the event's message that was picked."""
    message = json.loads(payload)
    return json.dumps({"event_type": message["label"]} | {key: message[key] for key in _ATTRIBUTES})


class NoticePicker:
    """Picks one message of each event: the first with a name, or else the end.

    Waiting for the end of every event would hold a siren back for as long as it sounds.
    """

    def __init__(self) -> None:
        self._picked: set[str] = set()

    def picks(self, message: Message) -> bool:
        event, ended = message["id"], message["phase"] == "end"
        picked = event not in self._picked and (ended or message["label"] != UNKNOWN)
        if ended:
            self._picked.discard(event)
        elif picked:
            self._picked.add(event)
        return picked
