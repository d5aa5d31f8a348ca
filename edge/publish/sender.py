"""Move messages from an outbox to a connection: in order, and at least once."""

import json
import logging
import time
from collections import deque
from collections.abc import Callable

from edge.message import Message
from edge.publish.connection import Connection, Receipt
from edge.publish.home_assistant import notice
from edge.publish.outbox import Outbox, Row
from edge.publish.topics import topic

log = logging.getLogger(__name__)

_BATCH = 64
_RETRY_S = 3.0


class Sender:
    """`step` never waits. `answered` is called, on the network's thread, when it is due again."""

    def __init__(
        self,
        device: str,
        take: Callable[[int], tuple[Outbox, list[Row]]],
        commit: Callable[[], None],
        answered: Callable[[], None] = lambda: None,
    ) -> None:
        self._device, self._take, self._commit, self._answered = device, take, commit, answered
        self._connection: Connection | None = None
        self._in_flight: deque[tuple[Outbox, Row, Receipt]] = deque()
        self._retry_at = 0.0
        self.fault: str | None = None  # While the broker refuses messages.

    def step(self, connection: Connection | None) -> None:
        noticed = self._collect()
        if connection is not self._connection:
            self._connection = connection
            self._rewind()
        if not connection:
            return
        if noticed:
            # Deleted first, so that no crash can make Home Assistant fire twice.
            self._commit()
            for row in noticed:
                self.notify(json.loads(row.payload))
        if not self.fault:
            while len(self._in_flight) <= _BATCH and self._send(connection, _BATCH):
                pass
        elif not self._in_flight and time.monotonic() > self._retry_at:
            self._send(connection, 1)

    def notify(self, message: Message) -> None:
        """Tell Home Assistant, with no second try."""
        if self._connection:
            self._connection.publish(topic(self._device, "sound"), notice(message))

    def _send(self, connection: Connection, most: int) -> bool:
        outbox, rows = self._take(most)
        for row in rows:
            receipt = connection.publish(topic(self._device, "events"), row.payload)
            self._in_flight.append((outbox, row, receipt))
        if rows:
            receipt.add_done_callback(lambda _: self._answered())
        return bool(rows)

    def _collect(self) -> list[Row]:
        """Take in the answers. Returns the delivered rows that Home Assistant is to hear of."""
        noticed = []
        while self._in_flight and self._in_flight[0][2].done():
            outbox, row, receipt = self._in_flight[0]
            if (reason := receipt.result()).is_failure:
                self._pause(str(reason))
                break
            self._in_flight.popleft()
            outbox.acknowledge(row)
            self.fault = None
            noticed += [row] * row.notice
        return noticed

    def _pause(self, reason: str) -> None:
        fault = (
            f"{topic(self._device, 'events')}: the broker refuses messages ({reason}); "
            "allow that topic in its access list"
        )
        if fault != self.fault:
            log.warning("%s", fault)
        self.fault, self._retry_at = fault, time.monotonic() + _RETRY_S
        self._rewind()

    def _rewind(self) -> None:
        while self._in_flight:
            self._in_flight.pop()[0].rewind()
