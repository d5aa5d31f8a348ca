"""The writer thread: it stores each message, and only then sends and shows it."""

import json
import time
from collections.abc import Callable
from contextlib import suppress
from queue import Empty, SimpleQueue

from edge.events.message import Message
from edge.publish.connection import Connection
from edge.publish.home_assistant import NoticePicker
from edge.publish.outbox import GROUP, Row
from edge.publish.sender import REST_S, Sender
from edge.publish.spool import Spool

MOST_UNWRITTEN = 10_000
_STUCK_S = 5.0


class Writer:
    def __init__(
        self,
        spool: Spool,
        device: str,
        home_assistant: bool,
        show: Callable[[Message], None],
        capture_is_behind: Callable[[], bool],
    ) -> None:
        self._spool, self._show, self._capture_is_behind = spool, show, capture_is_behind
        self._picker = NoticePicker() if home_assistant else None
        self._inbox: SimpleQueue[Message | None] = SimpleQueue()
        self._connection: Connection | None = None
        # Each count is changed by one thread only.
        self._received = self._written = self._shown = self._dropped = self._drops_written = 0
        self._busy_since: float | None = None
        self._stopping = False
        self.sender = Sender(device, spool.take, spool.add, self._wake)

    @property
    def unwritten(self) -> int:
        return self._received - self._written

    @property
    def unshown(self) -> int:
        return self._received - self._shown

    @property
    def dropped(self) -> int:
        return self._spool.dropped + self._dropped - self._drops_written

    @property
    def faults(self) -> list[str]:
        since = self._busy_since
        stuck = since and time.monotonic() - since > _STUCK_S
        slow = "the disk or stdout does not take messages; they wait in memory" if stuck else None
        return [*filter(None, [self._spool.fault, self.sender.fault, slow])]

    def put(self, message: Message) -> None:
        """Never waits. If the writer is stuck for very long, updates are the first to go."""
        if self.unwritten >= MOST_UNWRITTEN * (1 if message["phase"] == "update" else 2):
            self._dropped += 1
        else:
            self._received += 1
            self._inbox.put(message)

    def use(self, connection: Connection | None) -> None:
        self._connection = connection
        self._wake()

    def stop(self) -> None:
        """`run` returns once everything is stored and shown."""
        self._stopping = True
        self._wake()

    def run(self) -> None:
        while not self._stopping or self.unwritten:
            group = self._next_group()
            self._busy_since = time.monotonic()
            if group:
                dropped = self._dropped
                self._spool.add([*map(self._row, group)], dropped - self._drops_written)
                self._drops_written = dropped
                self._written += len(group)
            self.sender.step(self._connection, give_way=self._capture_is_behind())
            if self._picker and self._connection and not self._spool.depth:
                for message in self._picker.pick_lasting():
                    self.sender.notify(message)
            for message in group:
                self._show(message)
                self._shown += 1
            self._spool.tend()
            self._busy_since = None
        self._spool.return_to_disk()

    def _next_group(self) -> list[Message]:
        """Whatever came during the last commit shares the next. With nothing to do, it sleeps."""
        idle = self._spool.is_settled and not (self._picker and self._picker.is_waiting)
        timeout_s = REST_S if self.sender.is_resting else None if idle else 1.0
        items = []
        with suppress(Empty):
            items.append(self._inbox.get(timeout=timeout_s))
            while len(items) < GROUP:
                items.append(self._inbox.get_nowait())
        return [each for each in items if each]

    def _row(self, message: Message) -> Row:
        notice = bool(self._picker and self._picker.picks(message))
        return Row(json.dumps(message).encode(), message["phase"] == "update", notice)

    def _wake(self) -> None:
        self._inbox.put(None)
