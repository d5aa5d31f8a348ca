"""Home Assistant's map: a device tracker for each label, at its latest position."""

import json

from edge.hub.position import PositionMessage
from edge.publish.home_assistant import discovery_payloads
from edge.publish.topics import Topics, plain_name

_MOST_LABELS = 200


class MapEntities:
    """One for each label, so that a bird does not move a gunshot's mark."""

    def __init__(self, topics: Topics, name: str, version: str) -> None:
        self._topics, self._name, self._version = topics, name, version
        self._times: dict[str, str] = {}  # By label, that of the position shown.
        self._ids: dict[str, str] = {}

    def retained(self, message: PositionMessage) -> dict[str, str]:
        """Payloads by topic. There are none for an old position that a backlog has brought."""
        label, name = message["label"], self._name
        is_new = label not in self._times
        is_old = message["time"] < self._times.get(label, "") and message["id"] != self._ids[label]
        if is_old or (is_new and len(self._times) == _MOST_LABELS):
            return {}
        self._times[label], self._ids[label] = message["time"], message["id"]
        topic = self._topics.topic(name, f"latest/{plain_name(label)}")
        payloads = {topic: json.dumps({**message, "gps_accuracy": message["radius_m"]})}
        if not is_new:
            return payloads
        entity = {"name": label, "json_attributes_topic": topic, "icon": "mdi:waveform"}
        discovery = discovery_payloads(
            f"edge-hub-{plain_name(name)}",
            f"{name} hub",
            self._version,
            self._topics.topic(name, "availability"),
            {("device_tracker", plain_name(label)): entity},
        )
        return discovery | payloads
