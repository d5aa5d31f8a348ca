"""Send each saved clip to the broker, after its event and never in the way of another."""

import json
import logging
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path

from edge.publish.connection import PATIENCE_S, BrokerFault, Connection, connect
from edge.publish.presence import refusal
from edge.publish.publisher import Publisher
from edge.publish.topics import DEVICE
from firmware_config.settings import Settings

log = logging.getLogger(__name__)

_MOST_WAITING = 10_000
_WRITING_S = 30.0  # A clip that has not appeared by then was not saved, or has gone already.
_TRIES = 3  # On connections that break while it is sent, as when a broker hangs up on its size.
_POLL_S, _RETRY_S = 0.1, 3.0


class ClipUpload:
    """It has a connection of its own, so that no event waits behind a large packet."""

    def __init__(self, settings: Settings) -> None:
        self._folder = settings.clips or Path()
        self._waiting: deque[tuple[str, Path, float]] = deque()  # Topic, file, when to give up.
        self._offered, self._tries = threading.Event(), 0
        self._is_sending = False
        self.fault: str | None = None  # Until a clip is taken again.

    def start(self, publisher: Publisher) -> None:
        self._publisher = publisher
        threading.Thread(target=self._run, daemon=True).start()

    def offer(self, payload: bytes) -> None:
        """Each message that the broker has acknowledged."""
        if b'"clip": "' in payload and len(self._waiting) < _MOST_WAITING:
            end = json.loads(payload)
            topic = DEVICE.topic(end["device"], f"clips/{end['id']}")
            self._waiting.append((topic, self._folder / end["clip"], time.monotonic() + _WRITING_S))
            self._offered.set()

    def finish(self, stopped: Callable[[], bool]) -> None:
        """Wait for as long as messages or clips are leaving."""
        left, deadline = (0, 0), 0.0
        while any(now_left := (self._publisher.waiting, len(self._waiting))) and not stopped():
            if now_left != left:
                left, deadline = now_left, time.monotonic() + PATIENCE_S
            if time.monotonic() > deadline and not self._is_sending:
                break
            time.sleep(_POLL_S)
        if self._waiting:
            log.warning("%d clips were not sent; they are in %s", len(self._waiting), self._folder)

    def _run(self) -> None:
        while self._offered.wait():
            self._offered.clear()
            while self._waiting:
                try:
                    with closing(connect(self._publisher.broker)) as connection:
                        self._send_all(connection)
                except BrokerFault as fault:
                    self._is_sending = False
                    if self._tries >= _TRIES:
                        self._move_on(f"{self._waiting[0][1]}: not sent; {fault}")
                    time.sleep(_RETRY_S)

    def _send_all(self, connection: Connection) -> None:
        while self._waiting:
            topic, path, give_up_at = self._waiting[0]
            if self._publisher.waiting or (not path.exists() and time.monotonic() < give_up_at):
                connection.exchange(_POLL_S)
                continue
            reason = None
            with suppress(OSError):
                receipt = connection.publish(topic, path.read_bytes())
                self._tries, self._is_sending = self._tries + 1, True
                while not receipt.done():
                    connection.exchange(1.0)
                reason = receipt.result()
            self._move_on(reason and refusal(topic.rpartition("/")[0] + "/#", reason))

    def _move_on(self, fault: str | None) -> None:
        if fault and fault != self.fault:
            log.warning("%s", fault)
        self.fault, self._tries, self._is_sending = fault, 0, False
        self._waiting.popleft()
