"""The network thread: it keeps a connection, and keeps the retained topics true."""

import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import wait

from edge.publish.broker import Broker
from edge.publish.connection import BrokerFault, Connection, connect
from edge.publish.presence import Presence

log = logging.getLogger(__name__)

_FIRST_PAUSE_S, _LONGEST_PAUSE_S = 0.25, 4.0
_STEADY_S = 10.0  # A connection that lasted this long starts the back-off afresh.
_GOODBYE_S = 1.0


class Link:
    """`use` is given each new connection, and None when it has gone."""

    def __init__(
        self,
        broker: Broker,
        client_id: str,
        presence: Presence | None,
        use: Callable[[Connection | None], None],
    ) -> None:
        self._broker, self._client_id = broker, client_id
        self._presence, self._use = presence, use
        self._closing, self.tried = threading.Event(), threading.Event()
        self._abandoned = False
        self.connection: Connection | None = None
        self.fault: BrokerFault | None = None

    def run(self, log_first_fault: bool) -> None:
        pause_s = _FIRST_PAUSE_S
        while not self._closing.is_set():
            began = time.monotonic()
            try:
                self._hold(connect(self._broker, self._client_id, self._will_topic))
            except BrokerFault as fault:
                is_news = str(fault) != str(self.fault) and not self._closing.is_set()
                if is_news and (log_first_fault or self.tried.is_set()):
                    log.warning("%s", fault)
                self.fault = fault
                self.tried.set()
            if time.monotonic() - began > _STEADY_S:
                pause_s = _FIRST_PAUSE_S
            self._closing.wait(pause_s)
            pause_s = min(2 * pause_s, _LONGEST_PAUSE_S)

    def close(self) -> None:
        """Makes `run` return, unless it is in the middle of an attempt to connect."""
        self._closing.set()
        if connection := self.connection:
            goodbyes = [self._presence.leave(connection)] if self._presence else []
            # A goodbye that is stuck behind other messages is left to the will.
            if not wait(goodbyes, _GOODBYE_S).not_done:
                connection.hang_up()
                return
        self._abandoned = True

    @property
    def _will_topic(self) -> str:
        return self._presence.will_topic if self._presence else ""

    def _hold(self, connection: Connection) -> None:
        log.info("%s: connected", self._broker)
        try:
            if self._presence:
                self._presence.arrive(connection)
            self.connection, self.fault = connection, None
            self.tried.set()
            self._use(connection)
            while not self._abandoned and connection.exchange(1.0):
                if self._presence:
                    self._presence.refresh(connection)
        finally:
            self.connection = None
            self._use(None)
            connection.close()
        raise BrokerFault(
            f"{self._broker}: the connection was lost; if that goes on, "
            "check that no other device has this name"
        )
