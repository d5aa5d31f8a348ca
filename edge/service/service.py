"""A run: listen to one source or to several in turn, and hand on what is heard."""

import logging
import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from typing import TYPE_CHECKING

from edge.audio.source import CARD_RETRY_S, CardAbsent, Chunk, Source
from edge.events.message import Message
from edge.pipeline.listener import Listener
from edge.service.session import listen, open_pipeline, open_without_source
from edge.service.signals import stop_signals
from edge.service.status import Status
from edge.service.systemd import Notifier
from firmware_config.settings import Settings

if TYPE_CHECKING:
    from edge.publish.courier import Courier

log = logging.getLogger(__name__)

_Pipeline = tuple[Source, Listener]


class Observer:
    """Is told of a run as it goes, and must never wait. What it raises ends the run."""

    def opened(self, source: Source, listener: Listener) -> None:
        """Before each source's audio, on the capture thread. A card that is late delays it."""

    def heard(self, chunk: Chunk) -> None:
        """After each chunk, on the capture thread. Chunks are empty while a card gives nothing."""

    def send(self, message: Message) -> None:
        """Each message, in order, and all before `Service.listen` returns.

        With a broker this comes from the writer thread, once the message is in the outbox, and so
        may follow the `heard` of its own chunk or of later ones.
        """


@contextmanager
def serve(
    settings: Settings, observers: Sequence[Observer], faults: Sequence[str] = ()
) -> Iterator["Service"]:
    """Delivery is finished on leaving, and raises if it fell short. `faults` go in the status."""
    with ExitStack() as stack:
        service = Service(settings, observers, Status(settings, faults), stack)
        yield service
        service.finish()


class Service:
    """Passes what happens on to the observers, the status, systemd and the broker."""

    def __init__(
        self, settings: Settings, observers: Sequence[Observer], status: Status, stack: ExitStack
    ) -> None:
        self._settings, self._observers, self._stack = settings, observers, stack
        self._status, self._systemd = status, Notifier()
        self._courier: Courier | None = None
        self._signals: list[int] | None = None

    @property
    def stopped(self) -> bool:
        """Whether a signal has come."""
        return bool(self._signals)

    def listen(
        self,
        pipeline: AbstractContextManager[_Pipeline] | None = None,
        amend: Callable[[Message], Message] = lambda message: message,
    ) -> None:
        """To `pipeline`, or to the one that the settings name, until it ends.

        `amend` changes each message before anything else sees it.
        """
        with ExitStack() as stack:
            opened = stack.enter_context(pipeline) if pipeline else self._await_pipeline(stack)
            if not opened:
                return
            self._hold_signals()
            self._opened(*opened)
            send = self._courier.send if self._courier else self._show
            try:
                listen(
                    *opened, lambda each: send(amend(each)), self._settings.duration, self._heard
                )
            finally:
                self._status.ended()
                if self._courier:
                    self._courier.wait_until_shown()

    def finish(self) -> None:
        self._systemd.stopping()
        if self._courier:
            self._courier.finish(self.stopped)

    def _await_pipeline(self, stack: ExitStack) -> _Pipeline | None:
        """Try until the card is there or `duration` is over. None if a signal comes first."""
        deadline = time.monotonic() + (self._settings.duration or math.inf)
        while not self.stopped:
            try:
                return stack.enter_context(open_pipeline(self._settings))
            except CardAbsent as absence:
                if time.monotonic() > deadline:
                    raise
                if not self._status.card_fault:
                    # So that the model's faults show now, and it opens fast later.
                    open_without_source(self._settings).close()
                    self._hold_signals()
                    log.warning("%s. Waiting for it", absence)
                self._status.card_fault = str(absence)
                self._start_delivery(live=True)
                self._report()
                time.sleep(CARD_RETRY_S)
        return None

    def _hold_signals(self) -> None:
        """To the end of the run. Not before the model is open, as an engine can take minutes."""
        if self._signals is None:
            self._signals = self._stack.enter_context(stop_signals())

    def _opened(self, source: Source, listener: Listener) -> None:
        self._status.opened(source, listener)
        self._start_delivery(source.live)
        for observer in self._observers:
            observer.opened(source, listener)
        self._report()

    def _heard(self, chunk: Chunk) -> None:
        self._status.heard(chunk)
        if not self._status.is_dozing:
            self._report()
        if len(chunk.samples):
            self._systemd.feed_watchdog()
        for observer in self._observers:
            observer.heard(chunk)

    def _show(self, message: Message) -> None:
        for observer in self._observers:
            observer.send(message)

    def _start_delivery(self, live: bool) -> None:
        if self._settings.mqtt and not self._courier:
            from edge.publish.courier import Courier  # Late: paho and ssl are slow to import.

            courier = Courier(self._settings, self._status, self._show, live)
            self._courier = self._stack.enter_context(closing(courier))
            if not live:
                courier.expect_welcome()

    def _report(self) -> None:
        if self._courier:
            self._courier.check()
        if self._systemd.is_listening:
            state, faults = self._status.condition(*self._courier.faults if self._courier else ())
            self._systemd.describe("; ".join([state, *faults]))
