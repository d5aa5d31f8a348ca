"""Run a hub on a broker: subscribe to the devices, and publish their sounds' positions."""

import logging
import time
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from dataclasses import asdict
from importlib.metadata import version
from queue import Empty, SimpleQueue
from typing import Any

from edge.hub.home_assistant import MapEntities
from edge.hub.hub import TOPICS, Hub, News
from edge.hub.position import Position, utc_text
from edge.hub.store import Store
from edge.publish.connection import Incoming
from edge.publish.publisher import Publisher
from edge.publish.topics import Topics
from edge.service.signals import stop_signals
from firmware_config.settings import Settings

log = logging.getLogger(__name__)

HUB = Topics(
    messages="edge-hub/positions",
    root="edge-hub/{name}",
    client_id="edge-hub-{name}",
    outbox="hub-outbox",
)
_STEP_S = 0.04  # Messages that come within it share a commit. It adds to each position's delay.
_MOST_AT_ONCE = 200

Show = Callable[[Hub, News, Sequence[str]], None]  # The last are the faults of delivery.


class HubService:
    """A message is acknowledged once it is committed, and a position is marked as sent once it is
    in the outbox. So a crash at any point can repeat a position, but loses none.
    """

    def __init__(self, settings: Settings, store: Store) -> None:
        self._store, self._version = store, version("edge-seld")
        self._hub = Hub(store, time.monotonic(), settings.speed_of_sound_m_s)
        self._inbox: SimpleQueue[tuple[Incoming, float]] = SimpleQueue()
        subscriptions = dict.fromkeys(
            TOPICS, lambda each: self._inbox.put((each, time.monotonic()))
        )
        self._publisher = Publisher(settings, HUB, self._status, subscriptions=subscriptions)
        self._map = MapEntities(HUB, settings.name, self._version)
        self._home_assistant = settings.home_assistant

    def run(self, show: Show) -> None:
        """Until a signal comes."""
        with closing(self._publisher) as publisher, stop_signals() as stop:
            publisher.expect_welcome()
            self._send(self._store.unsent_positions())
            while not stop:
                show(self._hub, self._step(), publisher.faults)
                publisher.check()
                if self._inbox.empty():
                    time.sleep(_STEP_S)
            publisher.finish(lambda: True)
            self._store.mark_sent()
            self._store.commit()
        counts = asdict(self._hub.counters).items()
        log.info("Stopped. %s", ", ".join(f"{name}: {count}" for name, count in counts))

    def _step(self) -> News:
        if not self._publisher.unstored:
            self._store.mark_sent()
        batch: list[tuple[Incoming, float]] = []
        now_s = time.monotonic()
        with suppress(Empty):
            while len(batch) < _MOST_AT_ONCE:
                batch.append(self._inbox.get_nowait())
            now_s = batch[-1][1]  # We are behind: an event's fellows may still be in the inbox.
        for incoming, arrived_s in batch:
            self._hub.receive(incoming.topic, incoming.payload, arrived_s)
        news = self._hub.step(now_s)
        if batch:
            self._store.forget_oldest()
        self._store.commit()
        self._send(news.positions)
        for incoming, _ in batch:
            incoming.acknowledge()
        return news

    def _send(self, positions: Sequence[Position]) -> None:
        for position in positions:
            self._publisher.send(position.message)
            if self._home_assistant:
                for topic, payload in self._map.retained(position.message).items():
                    self._publisher.retain(topic, payload)

    def _status(self, faults: list[str]) -> dict[str, Any]:
        return {
            "state": "degraded" if faults else "listening",
            "faults": faults,
            "time": utc_text(time.time()),
            "version": self._version,
            "devices": len(self._hub.fleet.devices),
            **asdict(self._hub.counters),
        }
