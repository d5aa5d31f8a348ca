"""Move messages from an outbox to a connection: in order, and at least once."""

import json
import logging
import time
from collections import deque
from collections.abc import Callable

from edge.events.message import Message
from edge.publish.connection import Connection, Receipt
from edge.publish.home_assistant import notice
from edge.publish.outbox import Outbox, Row
from edge.publish.topics import topic

log = logging.getLogger(__name__)

_BATCH = 32
REST_S, _RETRY_S = 0.25, 3.0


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
        self._rest_until = 0.0
        self.fault: str | None = None  # While the broker refuses messages.

    @property
    def is_resting(self) -> bool:
        """If so, `step` is due every REST_S, answer or no answer."""
        return bool(self._connection and self._rest_until)

    def step(self, connection: Connection | None, give_way: bool = False) -> None:
        """With `give_way`, a backlog leaves most of the interpreter's time to other threads."""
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
        if time.monotonic() < self._rest_until:
            return
        self._rest_until = 0.0
        if self.fault:
            if not self._in_flight:
                self._send(connection, 1)
            return
        while len(self._in_flight) <= _BATCH and self._send(connection, _BATCH) == _BATCH:
            if give_way:
                self._rest_until = time.monotonic() + REST_S
                break

    def notify(self, message: Message) -> None:
        """Tell Home Assistant, with no second try."""
        if self._connection:
            self._connection.publish(topic(self._device, "sound"), notice(message))

    def _send(self, connection: Connection, most: int) -> int:
        outbox, rows = self._take(most)
        for row in rows:
            receipt = connection.publish(topic(self._device, "events"), row.payload)
            self._in_flight.append((outbox, row, receipt))
        if rows:
            receipt.add_done_callback(lambda _: self._answered())
        return len(rows)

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
        self.fault, self._rest_until = fault, time.monotonic() + _RETRY_S
        self._rewind()

    def _rewind(self) -> None:
        while self._in_flight:
            self._in_flight.pop()[0].rewind()
