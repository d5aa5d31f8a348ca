"""Home Assistant's MQTT discovery, and the one notice that it gets of each event."""

import json
import time
from collections.abc import Mapping, Sequence
from typing import Any

from edge.events.message import ALARMS
from edge.inference.manifest import UNKNOWN
from edge.publish.topics import DEVICE, plain_name
from firmware_config.settings import Settings

_Fields = Mapping[str, Any]

_ATTRIBUTES = (
    *("azimuth", "elevation", "bearing", "bearing_sd"),
    *("confidence", "level_db", "id", "time"),
)
_LASTING_S = 3.0  # Shorter tells of a long sound sooner, and more often by a name that changes.


class DeviceEntities:
    """Picks one message of each event. For an alarm it is the first, since that name stands.

    For another sound it is the end, whose name is the best, unless one name has lasted long.
    If that name is then corrected to an alarm's, the alarm is picked as well.
    """

    def __init__(self, settings: Settings, classes: Sequence[str]) -> None:
        self._settings, self._labels = settings, list(settings.classes or classes)
        self._named: dict[str, tuple[float, _Fields]] = {}  # Since when, and the latest message.
        self._told: dict[str, str] = {}  # The label, by event.

    def discovery(self, status: _Fields) -> dict[str, str]:
        """Payloads to retain, by topic."""
        name = self._settings.name
        sound = {"state_topic": DEVICE.topic(name, "sound")}
        angle = sound | {"icon": "mdi:compass", "unit_of_measurement": "°"}
        entities: dict[tuple[str, str], dict[str, Any]] = {
            ("event", "sound"): sound | {"icon": "mdi:waveform", "event_types": self._labels},
            ("sensor", "bearing"): angle | {"value_template": "{{ value_json.azimuth }}"},
            ("sensor", "state"): {
                "state_topic": DEVICE.topic(name, "status"),
                "value_template": "{{ value_json.state }}",
                "entity_category": "diagnostic",
            },
        }
        if self._settings.heading_deg is not None:
            entities["sensor", "compass_bearing"] = angle | {
                "value_template": "{{ value_json.bearing }}"
            }
        node, availability = f"edge-seld-{plain_name(name)}", DEVICE.topic(name, "availability")
        return discovery_payloads(node, name, status["version"], availability, entities)

    def picks(self, message: _Fields) -> bool:
        """Give it every message."""
        event, label, now_s = message["id"], message["label"], time.monotonic()
        since_s, before = self._named.pop(event, (now_s, message))
        told = self._told.get(event)
        is_news = label in self._labels and (not told or (label in ALARMS and label != told))
        if message["phase"] == "end":
            self._told.pop(event, None)
            return is_news
        if is_news and label in ALARMS:
            self._told[event] = label
            return True
        if is_news and label != UNKNOWN:
            self._named[event] = since_s if label == before["label"] else now_s, message
        return False

    def notice(self, message: _Fields) -> tuple[str, bytes] | None:
        """The topic and payload for a message that was picked."""
        if message["label"] not in self._labels:  # It waited in the outbox under other settings.
            return None
        fields = {"event_type": message["label"]} | {key: message.get(key) for key in _ATTRIBUTES}
        return DEVICE.topic(message["device"], "sound"), json.dumps(fields).encode()

    @property
    def is_waiting(self) -> bool:
        return bool(self._named)

    def pick_lasting(self) -> list[_Fields]:
        due_s = time.monotonic() - _LASTING_S
        lasting = [event for event, (since_s, _) in self._named.items() if since_s <= due_s]
        messages = [self._named.pop(event)[1] for event in lasting]
        self._told |= {each["id"]: each["label"] for each in messages}
        return messages


def discovery_payloads(
    node: str,
    name: str,
    version: str,
    availability_topic: str,
    entities: Mapping[tuple[str, str], _Fields],
) -> dict[str, str]:
    """By topic, for the `entities` of one device, which are keyed by component and object id."""
    device = {"identifiers": [node], "name": name, "model": "edge-seld", "sw_version": version}
    shared = {"availability_topic": availability_topic, "qos": 1, "device": device}
    return {
        f"homeassistant/{component}/{node}/{key}/config": json.dumps(
            {"name": key.replace("_", " ").capitalize(), "unique_id": f"{node}-{key}"}
            | {**entity, **shared}
        )
        for (component, key), entity in entities.items()
    }
