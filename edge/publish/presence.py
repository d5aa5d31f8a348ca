"""The retained topics: availability, status and discovery."""

import json
import logging
import threading
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from edge.publish.connection import Connection, Receipt
from edge.publish.home_assistant import discovery
from edge.publish.topics import topic

log = logging.getLogger(__name__)

_LOOK_EVERY_S, _REPEAT_EVERY_S = 0.5, 10.0
# A change in one of these is published at once. Levels and latency wait for the next repeat.
_NEWS = ("state", "faults", "backend", "overruns", "dropped", "clock_synchronised")
_BACKLOG = 20
_MOST_UNANSWERED = 2


class Presence:
    def __init__(
        self, device: str, report: Callable[[], dict[str, Any]], home_assistant: bool
    ) -> None:
        self._device, self._report, self._home_assistant = device, report, home_assistant
        self.will_topic = topic(device, "availability")
        self._looked_at = self._told_at = 0.0
        self._told: list[object] = []
        self._unanswered_discoveries = 0
        self._refused: set[str] = set()
        self._lock, self._left = threading.Lock(), False  # Nothing may follow the goodbye.

    def arrive(self, connection: Connection) -> None:
        status = self._report()
        # Some brokers hang up on a topic that they forbid. That must not stop the events for good.
        if self._home_assistant and self._unanswered_discoveries == _MOST_UNANSWERED:
            self._home_assistant = False
            log.warning("The broker hangs up on homeassistant/...; set home_assistant = false")
        if self._home_assistant:
            self._unanswered_discoveries += 1
            for name, payload in discovery(self._device, status).items():
                receipt = self._retain(connection, name, payload)
            receipt.add_done_callback(self._discovery_answered)
        self._tell(connection, status)
        self._retain(connection, self.will_topic, "online")

    def refresh(self, connection: Connection) -> None:
        now = time.monotonic()
        if now - self._looked_at < _LOOK_EVERY_S:
            return
        self._looked_at, status = now, self._report()
        with self._lock:
            due = _news(status) != self._told or now - self._told_at >= _REPEAT_EVERY_S
            if due and not self._left:
                self._tell(connection, status)

    def leave(self, connection: Connection) -> Receipt:
        """A clean disconnect does not fire the will."""
        with self._lock:
            self._left = True
            self._tell(connection, self._report() | {"state": "stopped"})
            return self._retain(connection, self.will_topic, "offline")

    def _tell(self, connection: Connection, status: dict[str, Any]) -> None:
        self._told, self._told_at = _news(status), time.monotonic()
        self._retain(connection, topic(self._device, "status"), json.dumps(status))

    def _retain(self, connection: Connection, name: str, payload: str) -> Receipt:
        receipt = connection.publish(name, payload, retain=True)
        receipt.add_done_callback(partial(self._answered, name))
        return receipt

    def _discovery_answered(self, _: Receipt) -> None:
        self._unanswered_discoveries = 0

    def _answered(self, name: str, receipt: Receipt) -> None:
        if receipt.result().is_failure and name not in self._refused:
            self._refused.add(name)
            log.warning("%s: refused (%s); check the broker's access list", name, receipt.result())


def _news(status: dict[str, Any]) -> list[object]:
    return [
        *(status[key] for key in _NEWS),
        len(status["microphones"]),
        status["outbox_depth"] > _BACKLOG,
    ]
