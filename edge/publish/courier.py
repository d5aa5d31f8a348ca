"""A run's delivery, as the capture thread sees it: start, send, finish."""

import logging
import math
import threading
import time
from collections.abc import Callable
from typing import Any

from edge.events.message import Message
from edge.publish.broker import load_broker
from edge.publish.connection import PATIENCE_S, Refusal
from edge.publish.leftovers import send_leftovers
from edge.publish.link import Link
from edge.publish.outbox_folder import OutboxFolder
from edge.publish.presence import Presence
from edge.publish.spool import Spool
from edge.publish.writer import MOST_UNWRITTEN, Writer
from edge.service.signals import stop_signals
from edge.service.status import Status
from firmware_config.errors import EdgeError
from firmware_config.settings import Settings

log = logging.getLogger(__name__)

_HURRIED_S = 1.0
_POLL_S = 0.01


class Courier:
    """`show` gets each message once it is stored. Live audio is never kept waiting."""

    def __init__(
        self, settings: Settings, status: Status, show: Callable[[Message], None], live: bool
    ) -> None:
        broker = self._broker = load_broker(settings)
        self._status, self._live = status, live
        device, path = settings.name, settings.state_folder / "outbox"
        self._folder = OutboxFolder(path, settings.outbox_mb * 1e6, device, str(broker), live)
        self._spool = Spool(self._folder)
        self._dropped_before = self._spool.dropped
        self._writer = Writer(self._spool, device, settings.home_assistant, show, status.is_behind)
        # A device keeps its id, so that after a reboot its old connection's will cannot fire late.
        # A run on a file must not take that connection over, nor report a running device offline.
        presence = Presence(device, self._report, settings.home_assistant)
        self._link = Link(
            broker,
            f"edge-seld-{device}" if live else "",
            presence if live or not self._folder.name_in_use else None,
            self._writer.use,
        )
        self._crash: BaseException | None = None
        self._ending, self._closed = threading.Event(), False
        self._writing = self._start(self._writer.run)
        self._linking = self._start(lambda: self._link.run(log_first_fault=live))
        self._sweeping = self._start(lambda: send_leftovers(self._folder, broker, self._ending))

    @property
    def faults(self) -> list[str]:
        fault = self._link.fault
        return self._writer.faults + ([str(fault)] if fault else [])

    def expect_welcome(self) -> None:
        """Raise if the broker refuses us. One that is merely away is no reason not to listen."""
        self._link.tried.wait(PATIENCE_S)
        if isinstance(self._link.fault, Refusal):
            raise self._link.fault
        if self._link.fault:
            log.warning("%s. Messages will wait for it", self._link.fault)

    def send(self, message: Message) -> None:
        while not self._live and self._writer.unwritten >= MOST_UNWRITTEN // 10:
            self.check()
            time.sleep(_POLL_S)
        self._writer.put(message)

    def wait_until_shown(self) -> None:
        while self._writer.unshown:
            self.check()
            time.sleep(_POLL_S)

    def check(self) -> None:
        """Raise what ended a thread. The run must not go on with nothing delivered."""
        if self._crash:
            raise self._crash

    def finish(self, stopped: bool) -> None:
        """Deliver for as long as the broker answers, or briefly once a signal has `stopped` us."""
        with stop_signals() as stop:
            if not stopped:
                self._ending.set()
            self._wait_for_delivery(lambda: stopped or bool(stop))
            while self._link.connection and self._sweeping.is_alive() and not (stopped or stop):
                self._sweeping.join(_POLL_S)
            fault = self._writer.sender.fault or self._link.fault
            self._shut_down()
        self.check()
        waiting, lost = self._spool.depth, self._spool.depth_in_memory
        dropped = self._writer.dropped - self._dropped_before
        cause = fault or f"{self._broker}: has not answered yet"
        kept = f"{waiting} messages wait in {self._folder.path} for the next run"
        if lost:
            raise EdgeError(f"{cause}. {lost} messages are lost, as the disk could not take them")
        if dropped and not self._live:
            raise EdgeError(
                f"{self._folder.path}: {dropped} messages were dropped; raise outbox_mb, "
                "or check the disk if the log tells of damage"
            )
        if not (stopped or stop):
            if waiting and not self._live:
                raise EdgeError(f"{cause}. {kept}; playing this file again repeats them")
            if isinstance(fault, Refusal):
                raise fault
        if waiting:
            log.warning("%s", kept)

    def close(self) -> None:
        """For a run that has failed, and so does not `finish`."""
        if not self._closed:
            if self._link.connection:
                self._wait_for_delivery(hurried=lambda: True)
            self._shut_down()

    def _wait_for_delivery(self, hurried: Callable[[], bool]) -> None:
        least, patience_ends, hurry_ends = math.inf, 0.0, math.inf
        while (waiting := self._writer.unwritten + self._spool.depth) and not self._crash:
            now = time.monotonic()
            if waiting < least:
                least, patience_ends = waiting, now + PATIENCE_S
            if hurried():
                hurry_ends = min(hurry_ends, now + _HURRIED_S)
            refused = self._writer.sender.fault or isinstance(self._link.fault, Refusal)
            if refused or now > min(patience_ends, hurry_ends):
                return
            time.sleep(_POLL_S)

    def _shut_down(self) -> None:
        self._closed = True
        self._writer.stop()
        self._writing.join()
        self._link.close()
        self._linking.join(_HURRIED_S / 2)  # An attempt to connect cannot be cut short.
        self._spool.close()

    def _report(self) -> dict[str, Any]:
        faults = self._writer.faults
        if not self._spool.fault and self._spool.disk_is_full():
            faults.append(f"{self._folder.path}: the disk is full")
        return self._status.report(*faults) | {
            "outbox_depth": self._writer.unwritten + self._spool.depth,
            "outbox_repairs": self._folder.repairs,
            "dropped": self._writer.dropped,
        }

    def _start(self, work: Callable[[], None]) -> threading.Thread:
        def guarded() -> None:
            try:
                work()
            except Exception as error:
                self._crash = error

        thread = threading.Thread(target=guarded, daemon=True)
        thread.start()
        return thread
