"""Store each message in the outbox, and then deliver it: in order, and at least once."""

import json
import logging
import math
import threading
import time
from collections import deque
from collections.abc import Callable, Mapping
from contextlib import closing, suppress
from queue import Empty, SimpleQueue
from typing import Any

from edge.publish.broker import load_broker
from edge.publish.connection import (
    PATIENCE_S,
    BrokerFault,
    Connection,
    Incoming,
    Receipt,
    Refusal,
    connect,
)
from edge.publish.home_assistant import DeviceEntities
from edge.publish.outbox import Outbox
from edge.publish.outbox_file import GROUP, Row
from edge.publish.presence import SLOW_INTERVAL_S, Presence, refusal
from edge.publish.topics import Topics
from firmware_config.errors import EdgeError
from firmware_config.settings import Settings

log = logging.getLogger(__name__)

Fields = Mapping[str, Any]

MOST_UNSTORED = 10_000  # While the disk hangs. Spare messages are dropped from here, all at twice.
_STUCK_S = 5.0
_BATCH = 32  # Rows read from the outbox at once.
_REST_S = 0.25  # Between batches, while capture is behind.
_RETRY_S = 3.0  # After a refusal.
_ORPHANS_AFTER_S = (
    10.0  # Devices that share a folder start together, and each claims its own first.
)
_HURRIED_S = 1.0  # For delivery after a signal.
_POLL_S = 0.01


class Publisher:
    """No method but `expect_welcome`, `finish` and `close` waits for the disk or the broker."""

    def __init__(
        self,
        settings: Settings,
        topics: Topics,
        report: Callable[[list[str]], dict[str, Any]],
        *,
        details: Callable[[], dict[str, Any]] = dict,
        home_assistant: DeviceEntities | None = None,
        stored: Callable[[Any], None] = lambda _: None,
        delivered: Callable[[bytes], None] = lambda _: None,
        subscriptions: Mapping[str, Callable[[Incoming], None]] | None = None,
        live: bool = True,
        give_way: Callable[[], bool] = lambda: False,
    ) -> None:
        """`report` makes the status, given the faults of delivery. It is watched for news, and
        `details` are added only when it is sent. No callback may wait.

        While `give_way`, a backlog leaves most of the interpreter's time to other threads.
        """
        self.broker = load_broker(settings)
        self._topics, self._name, self._live = topics, settings.name, live
        self._report, self._details, self._home_assistant = report, details, home_assistant
        self._stored, self._delivered, self._give_way = stored, delivered, give_way
        folder, quota_bytes = settings.state_folder / topics.outbox, settings.outbox_mb * 1e6
        self._outbox = Outbox(folder, quota_bytes, self._name, str(self.broker), live)
        self._dropped_before = self._outbox.dropped
        self._inbox: SimpleQueue[tuple[Fields, bool] | None] = SimpleQueue()
        # Each count is changed by one thread only.
        self._received = self._written = self._dropped = self._drops_written = 0
        self._busy_since = math.inf
        self._flight = self._flight_for(self._outbox, self._wake)
        self._presence = Presence(
            self.broker,
            topics,
            self._name,
            live,
            self._status,
            self._complete,
            self._wake,
            subscriptions or {},
        )
        self.retain = self._presence.retain
        self._is_discovered = False
        self._crash: Exception | None = None
        self._ending, self._closing = threading.Event(), False
        self._storing = self._start(self._store_and_send)
        self._networking = self._start(self._presence.run)
        self._adopting = self._start(self._send_orphans)

    @property
    def unstored(self) -> int:
        return self._received - self._written

    @property
    def waiting(self) -> int:
        """Messages that the broker has not acknowledged."""
        return self.unstored + self._outbox.depth

    @property
    def faults(self) -> list[str]:
        is_stuck = time.monotonic() > self._busy_since + _STUCK_S
        stuck = f"{self._outbox.folder}: the disk hangs; messages wait in memory" * is_stuck
        faults = self._outbox.fault, self._flight.fault, stuck, self._presence.fault
        return [str(each) for each in (*faults, *self._presence.faults) if each]

    def send(self, message: Fields, spare: bool = False) -> None:
        """A `spare` message is the first to go when there is no room."""
        if self.unstored >= MOST_UNSTORED * (1 if spare else 2):
            self._dropped += 1
        else:
            self._received += 1
            self._inbox.put((message, spare))

    def post(self, leaf: str, payload: str) -> None:
        """At QoS 0 and outside the outbox, for what is worthless once it is late."""
        if connection := self._presence.connection:
            connection.post(self._topics.topic(self._name, leaf), payload.encode())

    def expect_welcome(self) -> None:
        """Raise if the broker refuses us. One that is merely away is no reason not to listen."""
        self._presence.tried.wait(PATIENCE_S)
        if isinstance(fault := self._presence.fault, Refusal):
            raise fault
        if fault and not self._live:
            log.warning("%s. Messages will wait for it", fault)

    def check(self) -> None:
        """Raise what ended a thread. The run must not go on with nothing delivered."""
        if self._crash:
            raise self._crash

    def finish(self, stopped: Callable[[], bool]) -> None:
        """Deliver for as long as the broker answers, or briefly once `stopped`. A loss raises."""
        if not stopped():
            self._ending.set()
        self._wait_for_delivery(stopped)
        while self._presence.connection and self._adopting.is_alive() and not stopped():
            self._adopting.join(_POLL_S)
        fault = self._flight.fault or self._presence.fault
        self._shut_down()
        self.check()
        waiting, lost = self._outbox.depth, self._outbox.depth_in_memory + self.unstored
        dropped = self._all_dropped - self._dropped_before
        cause = fault or f"{self.broker}: has not answered yet"
        kept = f"{waiting} messages wait in {self._outbox.folder} for the next run"
        if lost:
            raise EdgeError(f"{cause}. {lost} messages are lost, as the disk could not take them")
        if dropped and not self._live:
            raise EdgeError(
                f"{self._outbox.folder}: {dropped} messages were dropped; raise outbox_mb, "
                "or check the disk if the log tells of damage"
            )
        if waiting and not (self._live or stopped()):
            raise EdgeError(f"{cause}. {kept}; playing this file again repeats them")
        if isinstance(fault, Refusal) and not stopped():
            raise fault
        if waiting:
            log.warning("%s", kept)

    def close(self) -> None:
        """For a run that has failed, and so does not `finish`."""
        if not self._closing:
            if self._presence.connection:
                self._wait_for_delivery(hurried=lambda: True)
            self._shut_down()

    @property
    def _all_dropped(self) -> int:
        return self._outbox.dropped + self._dropped - self._drops_written

    def _status(self) -> dict[str, Any]:
        faults, connection = self.faults, self._presence.connection
        if not self._outbox.fault and self._outbox.disk_is_full():
            faults.append(f"{self._outbox.folder}: the disk is full")
        return self._report(faults) | {
            "delivery": "confirmed" if connection and connection.confirms else "unconfirmed",
            "outbox_depth": self.waiting,
            "outbox_repairs": self._outbox.repairs,
            "dropped": self._all_dropped,
        }

    def _complete(self, status: dict[str, Any]) -> dict[str, Any]:
        status = status | self._details()
        if self._home_assistant and not self._is_discovered:
            self._is_discovered = True
            for topic, payload in self._home_assistant.discovery(status).items():
                self.retain(topic, payload)
        return status

    def _store_and_send(self) -> None:
        entities = self._home_assistant
        while not self._closing or self.unstored:
            group = self._next_group()
            self._busy_since = time.monotonic()
            if group:
                rows = [self._row(message, spare) for message, spare in group]
                dropped = self._dropped
                self._outbox.add(rows, dropped - self._drops_written)
                self._drops_written = dropped
                for message, _ in group:
                    self._stored(message)
                self._written += len(group)
            connection = self._presence.connection
            self._flight.step(connection, self._give_way())
            if entities and connection and not self._outbox.depth:
                for message in entities.pick_lasting():
                    _notify(connection, entities, message)
            self._outbox.tend()
            self._busy_since = math.inf
        self._flight.step(None)
        self._outbox.close()

    def _row(self, message: Fields, spare: bool) -> Row:
        notice = bool(self._home_assistant and self._home_assistant.picks(message))
        return Row(json.dumps(message).encode(), spare and not notice, notice)

    def _next_group(self) -> list[tuple[Fields, bool]]:
        """Whatever came during the last commit shares the next. With nothing to do, it sleeps."""
        entities, items = self._home_assistant, []
        is_due = self._flight.is_awaiting_answers or (entities and entities.is_waiting)
        is_idle = self._outbox.is_settled and not is_due
        timeout_s = _REST_S if self._flight.is_resting else None if is_idle else 1.0
        with suppress(Empty):
            items.append(self._inbox.get(timeout=timeout_s))
            while len(items) < GROUP:
                items.append(self._inbox.get_nowait())
        return [each for each in items if each]

    def _send_orphans(self) -> None:
        """What runs under other names left, each on its own connection, so a refusal harms none.

        It tries again while the broker is away, and for the last time when the run is ending.
        """
        paths, is_last_try, interval_s = self._outbox.others(), False, 0.0
        while paths and not is_last_try:
            self._ending.wait(_ORPHANS_AFTER_S)
            is_last_try = self._ending.is_set()
            for path in list(paths):
                with suppress(BrokerFault), closing(self._outbox.adopt(path)) as orphan:
                    if orphan.depth:
                        self._drain(orphan, interval_s)
                    paths.remove(path)
            interval_s = SLOW_INTERVAL_S  # It may have been a rate limit that ended this try.

    def _drain(self, orphan: Outbox, interval_s: float) -> None:
        flight = self._flight_for(orphan, lambda: None)
        with closing(connect(self.broker)) as connection:
            connection.interval_s = interval_s
            log.info("%s: sending %d messages left by %s", self.broker, orphan.depth, orphan.name)
            flight.step(connection)
            while not (connection.is_idle or flight.fault):
                connection.exchange(1.0)
                flight.step(connection)
                orphan.tend()

    def _flight_for(self, outbox: Outbox, answered: Callable[[], None]) -> "_InFlight":
        topic = self._topics.messages.format(name=outbox.name)
        return _InFlight(outbox, topic, self._home_assistant, answered, self._delivered)

    def _wait_for_delivery(self, hurried: Callable[[], bool]) -> None:
        least, progress_at, hurry_ends, patience_s = math.inf, 0.0, math.inf, PATIENCE_S
        while (waiting := self.waiting) and not self._crash:
            now = time.monotonic()
            if waiting < least:
                least, progress_at = waiting, now
            if self._presence.connection:  # Time for a receipt to be overdue, and a second try.
                patience_s = 3 * PATIENCE_S
            if hurried():
                hurry_ends = min(hurry_ends, now + _HURRIED_S)
            is_refused = self._flight.fault or isinstance(self._presence.fault, Refusal)
            if is_refused or now > min(progress_at + patience_s, hurry_ends):
                return
            time.sleep(_POLL_S)

    def _shut_down(self) -> None:
        self._closing = True
        self._wake()
        while self._storing.is_alive() and time.monotonic() < self._busy_since + 2 * _STUCK_S:
            self._storing.join(_HURRIED_S)
        self._presence.close()
        # An attempt to connect cannot be cut short.
        self._networking.join(2 * _HURRIED_S if self._presence.connection else _HURRIED_S / 2)

    def _wake(self) -> None:
        self._inbox.put(None)

    def _start(self, work: Callable[[], None]) -> threading.Thread:
        def guarded() -> None:
            try:
                work()
            except Exception as error:
                self._crash = error

        thread = threading.Thread(target=guarded, daemon=True)
        thread.start()
        return thread


class _InFlight:
    """The rows between an outbox and the broker's answer. `answered` says that `step` is due."""

    def __init__(
        self,
        outbox: Outbox,
        topic: str,
        home_assistant: DeviceEntities | None,
        answered: Callable[[], None],
        delivered: Callable[[bytes], None],
    ) -> None:
        self._outbox, self._topic, self._home_assistant = outbox, topic, home_assistant
        self._answered, self._delivered = answered, delivered
        self._connection: Connection | None = None
        self._receipts: deque[Receipt] = deque()
        self._rest_until = 0.0
        self._is_accepting = False  # Whether this connection has taken the latest message.
        self.fault: Refusal | None = None  # While the broker refuses messages.

    @property
    def is_awaiting_answers(self) -> bool:
        return bool(self._receipts)

    @property
    def is_resting(self) -> bool:
        """If so, `step` is due every `_REST_S`, answer or no answer."""
        return bool(self._connection and self._rest_until)

    def step(self, connection: Connection | None, give_way: bool = False) -> None:
        noticed = self._collect()
        notified = connection or self._connection
        if noticed and notified and self._home_assistant:
            self._outbox.add()  # Deleted first, so that no crash can make an automation fire twice.
            for row in noticed:
                _notify(notified, self._home_assistant, json.loads(row.payload))
        if connection is not self._connection:
            self._connection = connection
            self._rewind()
        if not connection or time.monotonic() < self._rest_until:
            return
        self._rest_until = 0.0
        # One message asks first. If a refusal ended amid several, the later ones would overtake.
        if not self._is_accepting:
            if not self._receipts:
                self._send(connection, 1)
            return
        while len(self._receipts) <= _BATCH and self._send(connection, _BATCH):
            if give_way:
                self._rest_until = time.monotonic() + _REST_S
                break

    def _send(self, connection: Connection, most: int) -> bool:
        """Whether there may be more. Nothing overtakes a message that is too large to send."""
        if self._receipts and self._receipts[-1].done() and self._receipts[-1].result():
            return False
        rows = self._outbox.take(most)
        for row in rows:
            self._receipts.append(connection.publish(self._topic, row.payload))
            fits = connection.fits(self._topic, row.payload)
            if row is rows[-1] or connection.interval_s or not fits:  # At speed, once a batch.
                self._receipts[-1].add_done_callback(lambda _: self._answered())
            if not fits:
                return False
        return len(rows) == most

    def _collect(self) -> list[Row]:
        """Take in the answers. Returns the delivered rows that Home Assistant is to hear of."""
        noticed = []
        while self._receipts and self._receipts[0].done():
            if reason := self._receipts[0].result():
                fault = Refusal(refusal(self._topic, reason))
                if str(fault) != str(self.fault):
                    log.warning("%s", fault)
                self.fault, self._rest_until = fault, time.monotonic() + _RETRY_S
                self._rewind()
                break
            self._receipts.popleft()
            row, self.fault, self._is_accepting = self._outbox.acknowledge(), None, True
            self._delivered(row.payload)
            noticed += [row] * row.notice
        return noticed

    def _rewind(self) -> None:
        self._is_accepting = False
        while self._receipts:
            self._receipts.pop().cancel()
        self._outbox.rewind()


def _notify(connection: Connection, entities: DeviceEntities, message: Fields) -> None:
    if notice := entities.notice(message):
        connection.publish(*notice)
