"""The network thread: it keeps a connection, and keeps the retained topics true."""

import json
import logging
import math
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import closing, suppress
from functools import partial
from typing import Any

from edge.publish.broker import Broker
from edge.publish.connection import (
    BrokerFault,
    Connection,
    Incoming,
    Login,
    Receipt,
    Unanswered,
    connect,
)
from edge.publish.topics import Topics

log = logging.getLogger(__name__)

_FIRST_PAUSE_S, _LONGEST_PAUSE_S = 0.25, 4.0  # Between attempts to connect.
_STEADY_S = 30.0  # A connection that lasted this long starts back-off and slowing down afresh.
SLOW_INTERVAL_S, _LONGEST_INTERVAL_S = 1 / 70, 1.0  # AWS IoT takes 100 messages a second.
_SLOW_FOR_S = 3600.0  # Shorter regains full speed sooner, and meets a rate limit more often.
_GOODBYE_S = 1.0
_LOOK_EVERY_S, _REPEAT_EVERY_S = 0.5, 10.0
# A change in one of these is published at once. Levels and latency wait for the next repeat.
_NEWS = ("state", "faults", "backend", "ambiguity", "overruns", "dropped", "clock_synchronised")
_BACKLOG = 20  # So is the outbox's passing this depth.
_EXTRAS_TRIES = 2  # So many connections may end with discovery unanswered.


class Presence:
    """`report` gives the status as far as it can hold news, and `complete` adds the rest to that.

    `changed` is called when `connection` has come or gone.
    """

    def __init__(
        self,
        broker: Broker,
        topics: Topics,
        name: str,
        live: bool,
        report: Callable[[], dict[str, Any]],
        complete: Callable[[dict[str, Any]], dict[str, Any]],
        changed: Callable[[], None],
        subscriptions: Mapping[str, Callable[[Incoming], None]],
    ) -> None:
        self._broker, self._live, self._report, self._changed = broker, live, report, changed
        self._complete, self._subscriptions = complete, subscriptions
        self._status_topic = topics.topic(name, "status")
        self._availability_topic = topics.topic(name, "availability")
        # A device keeps its id, so that after a reboot its old connection's will cannot fire late.
        # A run on a file must not take that connection over.
        client_id = topics.client_id.format(name=name)
        self._login = (
            Login(client_id, self._availability_topic, bool(subscriptions)) if live else None
        )
        self._extras: dict[str, bytes] = {}  # Discovery and the like.
        self._extras_sent: dict[str, bytes] = {}
        self._extras_unanswered, self._sends_extras = 0, True
        self._told: list[object] = []
        self._told_at = self._interval_s = 0.0
        self._slowed_at = -math.inf
        self._read_back: bytes | None = None  # Our own availability, as the broker has it.
        self._refusals: dict[str, str] = {}
        self._spoke_5 = False
        self._closing, self.tried = threading.Event(), threading.Event()
        self.connection: Connection | None = None
        self.fault: BrokerFault | None = None  # Why there is no connection.

    @property
    def faults(self) -> list[str]:
        """Those of the present connection."""
        faults = [fault for each in self._subscriptions if (fault := self._refusals.get(each))]
        if time.monotonic() < self._slowed_at + _STEADY_S:
            faults.append(f"{self._broker}: left a message unanswered, so sending has slowed down")
        return faults

    def retain(self, topic: str, payload: str) -> None:
        """Within a second, and again on each connection."""
        self._extras = self._extras | {topic: payload.encode()}

    def run(self) -> None:
        pause_s = _FIRST_PAUSE_S
        while not self._closing.is_set():
            began, connection = time.monotonic(), None
            try:
                self._login = self._login or self._login_for_a_file()
                connection = connect(self._broker, self._login, self._spoke_5)
                self._hold(connection)
            except BrokerFault as fault:
                is_news = str(fault) != str(self.fault) and not self._closing.is_set()
                if is_news and (self._live or self.tried.is_set()):
                    log.warning("%s", fault)
                self.fault = fault
                self.tried.set()
            was_steady = time.monotonic() - began > _STEADY_S
            if not connection:  # Then it was an outage that kept receipts back, and no rate limit.
                self._interval_s, self._slowed_at = 0.0, -math.inf
            elif isinstance(self.fault, Unanswered):
                slower_s = 0 if was_steady else min(2 * self._interval_s, _LONGEST_INTERVAL_S)
                self._interval_s, self._slowed_at = max(slower_s, SLOW_INTERVAL_S), time.monotonic()
            pause_s = (
                _FIRST_PAUSE_S if was_steady or isinstance(self.fault, Unanswered) else pause_s
            )
            self._closing.wait(pause_s)
            pause_s = min(2 * pause_s, _LONGEST_PAUSE_S)

    def close(self) -> None:
        """Makes `run` say goodbye and return, unless it is in the middle of an attempt."""
        self._closing.set()
        if connection := self.connection:
            connection.wake()

    def _login_for_a_file(self) -> Login:
        """If a device of this name is running, its retained topics are left to it."""
        seen: list[Incoming] = []
        with closing(connect(self._broker)) as connection, suppress(BrokerFault):
            self._spoke_5 = connection.login.mqtt_5
            connection.subscribe(self._availability_topic, seen.append, qos=0)
            answer, deadline = connection.round_trip(), time.monotonic() + _GOODBYE_S
            while not (seen or answer.done()) and time.monotonic() < deadline:
                connection.exchange(0.1)
        is_running = any(each.payload == b"online" for each in seen)
        return Login(will_topic="" if is_running else self._availability_topic)

    def _hold(self, connection: Connection) -> None:
        log.info("%s: connected", self._broker)
        if not connection.confirms:
            log.warning(
                "%s: delivery is unconfirmed, as without MQTT 5 and QoS 1 a broker does not say "
                "what it refuses",
                self._broker,
            )
        self._spoke_5 |= connection.login.mqtt_5
        is_present = bool(connection.login.will_topic)
        self.connection, self.fault = connection, None
        left = False
        try:
            for topic, received in self._subscriptions.items():
                # A status is retained, so one that queued for us would only crowd messages out.
                qos = 0 if topic.endswith("/status") else 1
                self._mind(topic, connection.subscribe(topic, received, qos))
            if is_present:
                self._arrive(connection)
            self.tried.set()
            self._changed()
            looked_at = time.monotonic()
            while not self._closing.is_set():
                is_slow = time.monotonic() < self._slowed_at + _SLOW_FOR_S
                connection.interval_s = self._interval_s * is_slow
                connection.exchange(1.0)
                if is_present and time.monotonic() > looked_at + _LOOK_EVERY_S:
                    looked_at = time.monotonic()
                    self._refresh(connection)
            if is_present:  # A clean disconnect does not fire the will.
                self._tell(connection, self._complete(self._report()) | {"state": "stopped"})
                self._retain(connection, self._availability_topic, b"offline")
            deadline = time.monotonic() + _GOODBYE_S
            while not (left := connection.is_idle) and time.monotonic() < deadline:
                connection.exchange(0.1)
        finally:
            self.connection = None
            self._changed()
            connection.close(cleanly=left)

    def _arrive(self, connection: Connection) -> None:
        def settle(_: Receipt) -> None:
            if self._live:
                connection.subscribe(self._availability_topic, self._hear_of_ourselves, qos=0)
            connection.round_trip().add_done_callback(self._extras_answered)

        self._extras_sent, self._read_back, status = {}, None, self._complete(self._report())
        # Some brokers hang up on a topic that they forbid. That must not stop the messages.
        self._extras_unanswered = (self._extras_unanswered + 1) % (_EXTRAS_TRIES + 1)
        self._sends_extras = bool(self._extras_unanswered)
        if self._extras and not self._sends_extras:
            log.warning("If the broker hangs up on homeassistant/..., set home_assistant = false")
        self._send_extras(connection)
        self._tell(connection, status)
        online = self._retain(connection, self._availability_topic, b"online")
        if self._sends_extras:
            online.add_done_callback(settle)

    def _refresh(self, connection: Connection) -> None:
        status, is_due = self._report(), time.monotonic() > self._told_at + _REPEAT_EVERY_S
        # Another run under this name has said goodbye; or we cannot tell, and so repeat ourselves.
        is_contradicted = self._read_back not in (None, b"online")
        if is_contradicted or (is_due and not connection.retains):
            self._extras_sent = {}
        self._send_extras(connection)
        if is_due or is_contradicted or _news(status) != self._told:
            self._tell(connection, self._complete(status))
        is_unsure = not connection.retains or (self._live and self._read_back is None)
        if is_contradicted or (is_due and is_unsure):
            self._read_back = None
            self._retain(connection, self._availability_topic, b"online")

    def _send_extras(self, connection: Connection) -> None:
        extras = self._extras
        for topic, payload in extras.items() if self._sends_extras else ():
            if payload != self._extras_sent.get(topic):
                self._retain(connection, topic, payload)
        self._extras_sent = extras

    def _tell(self, connection: Connection, status: dict[str, Any]) -> None:
        """The longest fields are left out until it fits the broker's packets."""
        self._told, self._told_at = _news(status), time.monotonic()
        while not connection.fits(self._status_topic, payload := json.dumps(status).encode()):
            lengths = {key: len(json.dumps(value)) for key, value in status.items()}
            spare = set(status) - {"state", "faults"} or set(status) - {"state"}
            if not spare:
                break
            status = status.copy()
            del status[max(sorted(spare), key=lengths.__getitem__)]
        self._retain(connection, self._status_topic, payload)

    def _retain(self, connection: Connection, topic: str, payload: bytes) -> Receipt:
        return self._mind(topic, connection.publish(topic, payload, retain=True))

    def _mind(self, topic: str, receipt: Receipt) -> Receipt:
        receipt.add_done_callback(partial(self._note_answer, topic))
        return receipt

    def _note_answer(self, topic: str, receipt: Receipt) -> None:
        if not (reason := receipt.result()):
            self._refusals.pop(topic, None)
        elif topic not in self._refusals:
            self._refusals[topic] = refusal(topic, reason)
            log.warning("%s", self._refusals[topic])

    def _hear_of_ourselves(self, incoming: Incoming) -> None:
        self._read_back = incoming.payload

    def _extras_answered(self, _: Receipt) -> None:
        self._extras_unanswered = 0


def refusal(topic: str, reason: str) -> str:
    fix = "raise its limit" if "too large" in reason else "allow that topic in its access list"
    return f"{topic}: the broker refuses messages ({reason}); {fix}"


def _news(status: dict[str, Any]) -> list[object]:
    return [*map(status.get, _NEWS), status["outbox_depth"] > _BACKLOG]
