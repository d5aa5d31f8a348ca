"""Listen to one source for as long as it lasts, and hand on what is heard."""

import logging
import math
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack, closing
from typing import TYPE_CHECKING

from edge.audio.source import CARD_RETRY_S, CardAbsent, Chunk, Source
from edge.listener import Listener
from edge.message import Message
from edge.session import listen, open_pipeline, warm_up
from edge.signals import stop_signals
from edge.status import Status
from edge.systemd import Notifier
from firmware_config.settings import Settings

if TYPE_CHECKING:
    from edge.publish.courier import Courier

log = logging.getLogger(__name__)

_Pipeline = tuple[Source, Listener]


class Observer:
    """Is told of a run as it goes, and must never wait. What it raises ends the run."""

    def opened(self, source: Source, listener: Listener) -> None:
        """Once, before any audio, on the capture thread. A card that is late delays it."""

    def heard(self, chunk: Chunk) -> None:
        """After each chunk, on the capture thread. Chunks are empty while a card gives nothing."""

    def send(self, message: Message) -> None:
        """Each message, in order, and all before `serve` returns.

        With a broker this comes from the writer thread, once the message is in the outbox, and so
        may follow the `heard` of its own chunk or of later ones.
        """


def serve(
    settings: Settings,
    observers: Sequence[Observer],
    demo_s: float | None = None,
    *,
    pipeline: AbstractContextManager[_Pipeline] | None = None,
    amend: Callable[[Message], Message] | None = None,
) -> bool:
    """True if a signal stopped the run.

    `pipeline` stands in for the one that the settings name. `amend` changes each message before
    anything else sees it.
    """
    with ExitStack() as stack:
        run = _Run(settings, observers, stack)
        opened = (
            stack.enter_context(pipeline or open_pipeline(settings, demo_s))
            if pipeline or demo_s
            else _await_pipeline(settings, stack, run.missed)
        )
        if not opened:
            return run.finish(stopped=True)
        stack.enter_context(stop_signals())  # Not before: building an engine can take minutes.
        run.opened(*opened)
        send = (lambda message: run.send(amend(message))) if amend else run.send
        return run.finish(listen(*opened, send, settings.duration, run.heard))


class _Run:
    """Passes what happens on to the observers, the status, systemd and the broker."""

    def __init__(self, settings: Settings, observers: Sequence[Observer], stack: ExitStack) -> None:
        self._settings, self._observers, self._stack = settings, observers, stack
        self._status, self._systemd = Status(settings), Notifier()
        self._courier: Courier | None = None

    def missed(self, absence: CardAbsent) -> None:
        self._status.card_fault = str(absence)
        self._start_delivery(live=True)
        self._report()

    def opened(self, source: Source, listener: Listener) -> None:
        self._status.opened(source, listener)
        self._start_delivery(source.live)
        for observer in self._observers:
            observer.opened(source, listener)
        self._report()

    def heard(self, chunk: Chunk) -> None:
        self._status.heard(chunk)
        self._report()
        if len(chunk.samples):
            self._systemd.feed_watchdog()
        for observer in self._observers:
            observer.heard(chunk)

    def send(self, message: Message) -> None:
        (self._courier.send if self._courier else self._show)(message)

    def finish(self, stopped: bool) -> bool:
        self._systemd.stopping()
        self._status.check_health()
        return self._courier.finish(stopped) if self._courier else stopped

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


def _await_pipeline(
    settings: Settings, stack: ExitStack, missed: Callable[[CardAbsent], None]
) -> _Pipeline | None:
    """Try until the card is there or `duration` is over. None if a signal comes first."""
    deadline, stop = time.monotonic() + (settings.duration or math.inf), None
    while not stop:
        try:
            return stack.enter_context(open_pipeline(settings))
        except CardAbsent as absence:
            if time.monotonic() > deadline:
                raise
            if stop is None:
                warm_up(settings)
                stop = stack.enter_context(stop_signals())
                log.warning("%s. Waiting for it", absence)
            missed(absence)
            time.sleep(CARD_RETRY_S)
    return None
