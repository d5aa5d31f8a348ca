"""A run: load the bundle once, listen to one source or to several in turn, and hand on events."""

import logging
import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import cached_property
from itertools import count
from typing import cast

from edge.audio.choose import open_source, open_stream
from edge.audio.pacing import PacedSource
from edge.audio.source import CARD_RETRY_S, CardAbsent, Chunk, Source
from edge.demo.scene import DEMO_ARRAY, DemoSource
from edge.events.filter import event_filter
from edge.events.message import Message
from edge.frontend.resample import check_rate
from edge.inference.bundle import load_bundle
from edge.pipeline.listener import Listener
from edge.publish.stdout import is_writable
from edge.service.delivery import Delivery
from edge.service.feed import feed
from edge.service.observer import Observer
from edge.service.signals import stop_signals
from edge.service.status import Status
from edge.service.systemd import Notifier
from firmware_config.array import Array
from firmware_config.array_file import load_array
from firmware_config.errors import EdgeError
from firmware_config.settings import ALSA_PREFIX, Settings

log = logging.getLogger(__name__)

_MONO = Array(name="mono", positions_m=((0.0, 0.0, 0.0),))
_NO_ARRAY = "no array; give --array a preset's name or an array file"
_POLL_S = 0.005
_STDERR = 2


class Service:
    """Passes what is heard on to the observers, stdout, the broker, the status and systemd.

    Leaving it finishes delivery, and raises if that fell short. `faults` go in the status.
    """

    def __init__(
        self,
        settings: Settings,
        observers: Sequence[Observer] = (),
        format_line: Callable[[Message], str] | None = None,
        faults: Sequence[str] = (),
    ) -> None:
        self._settings, self._observers, self._format_line = settings, observers, format_line
        self.bundle = load_bundle(settings.model)
        self._status, self._systemd = Status(settings, self.bundle.manifest, faults), Notifier()
        self._stack = ExitStack()
        self._holding = self._stack.enter_context(ExitStack())  # Signals, until all else is closed.
        self._listener: Listener | None = None
        self._delivery: Delivery | None = None
        self._signals: list[int] | None = None
        self._wants_tracks = bool(settings.tracks or settings.publish_tracks)
        self._file_field: dict[str, str] = {}
        self._numbers = count()  # Of messages, through several recordings.

    def __enter__(self) -> "Service":
        self._stack.callback(self._close_listener)
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        with self._stack:
            if self._delivery and self._signals is not None and not failure:
                self._systemd.stopping()
                self._delivery.finish()

    @cached_property
    def array(self) -> Array:
        return load_array(self._settings.array) if self._settings.array else _MONO

    def stopped(self) -> bool:
        """Whether a signal has come."""
        return bool(self._signals)

    def open_listener(self, rate_hz: int | None = None, live: bool = False) -> Listener:
        """A new one, for the caller to close. The rate is the model's own by default."""
        settings, manifest = self._settings, self.bundle.manifest
        return Listener(
            self.array,
            self.bundle,
            sample_rate_hz=rate_hz or manifest.front_end.sample_rate_hz,
            backend=settings.backend,
            precision=settings.precision,
            name=settings.name,
            state_dir=settings.state_dir,
            speed_of_sound_m_s=settings.speed_of_sound_m_s,
            classes=settings.classes,
            heading_deg=settings.heading_deg,
            thresholds=settings.thresholds,
            wanted=event_filter(settings, manifest, self.array),
            tracks=self._wants_tracks,
            clips=self._delivery.clips if self._delivery else None,
            doze=live,
        )

    @contextmanager
    def open(
        self, name: str | None = None, demo_s: float | None = None
    ) -> Iterator[tuple[Source, Listener]]:
        """The source of that name or the settings' own, or `demo_s` of the demo's scene.

        Opening a listener costs more than a short recording does, so one serves while it can.
        """
        with self._open_source(name or self._settings.source, demo_s) as source:
            if self._listener and self._listener.sample_rate_hz == source.rate_hz:
                self._listener.reset()
            else:
                self._close_listener()
                self._listener = self.open_listener(source.rate_hz, source.live)
            yield source, self._listener

    def listen(
        self,
        name: str | None = None,
        demo_s: float | None = None,
        ready: Callable[[], None] = lambda: None,
        file: str | None = None,
    ) -> None:
        """To what `open` gives, until it ends. `ready` is called once it is open, and may wait.

        With `file` it is one of several recordings, and its messages and tracks say which.
        """
        settings = self._settings
        deadline = time.monotonic() + (settings.duration or math.inf)
        self._file_field = {"file": file} if file else {}
        if not self._delivery:
            live = not demo_s and str(name or settings.source).startswith(ALSA_PREFIX)
            self._delivery = self._stack.enter_context(
                closing(Delivery(settings, live, self.stopped))
            )
        with ExitStack() as stack:
            while True:
                try:
                    source, listener = stack.enter_context(self.open(name, demo_s))
                    break
                except CardAbsent as absence:
                    if time.monotonic() > deadline:
                        raise
                    self._wait_for_the_card(str(absence))
                    if self.stopped():
                        return
            ready()
            if settings.view is not None and not source.live:
                source = PacedSource(source, listener.block_s)
            self._status.opened(source, listener)
            self._begin()
            for observer in self._observers:
                observer.opened(source, listener)
            self._report()
            stack.callback(self._status.ended)
            feed(source, listener, self._send, settings.duration, self._heard)

    def wait_until_printed(self) -> None:
        if self._delivery:
            self._delivery.keep_up(most_ahead=0)

    def _open_source(self, name: str | None, demo_s: float | None) -> Source:
        if demo_s:
            self.array = load_array(self._settings.array or DEMO_ARRAY)
            return DemoSource(self.array, demo_s)
        if not name:
            raise EdgeError("no SOURCE; name an audio file or alsa:DEVICE, or try --demo")
        front_end = self.bundle.manifest.front_end
        if self._settings.array:
            return open_source(name, self.array, front_end)
        if name.startswith(ALSA_PREFIX):
            raise EdgeError(f"{name}: {_NO_ARRAY}")
        with ExitStack() as stack:
            source = stack.enter_context(open_stream(name, 1, front_end))
            if source.channels > 1:
                raise EdgeError(f"{name}: has {source.channels} channels, and there is {_NO_ARRAY}")
            check_rate(source.rate_hz, front_end.sample_rate_hz, name)
            stack.pop_all()
        return source

    def _close_listener(self) -> None:
        if self._listener:
            self._listener.close()
            self._listener = None

    def _wait_for_the_card(self, fault: str) -> None:
        is_first, self._status.card_fault = not self._status.card_fault, fault
        if is_first:
            self.open_listener().close()  # So that the model's faults show now, and it opens fast.
            self._begin()
            log.warning("%s. Waiting for it", fault)
        for observer in self._observers:
            observer.waiting(fault)
        self._report()
        time.sleep(CARD_RETRY_S)

    def _begin(self) -> None:
        """Once, and not before the model is open: an engine can take minutes, and signals wait."""
        if self._delivery and self._signals is None:
            self._signals = self._holding.enter_context(stop_signals())
            for handler in logging.root.handlers:
                handler.addFilter(self._may_log)
                self._holding.callback(handler.removeFilter, self._may_log)
            self._delivery.start(self._status, self._format_line)

    def _may_log(self, _: logging.LogRecord) -> bool:
        """A blocked stderr must hold up neither a card nor a stop."""
        while not is_writable(_STDERR):
            if self.stopped() or (self._delivery and self._delivery.live):
                return False
            time.sleep(_POLL_S)
        return True

    def _send(self, message: Message) -> None:
        if self._file_field:
            message = cast(Message, message | {"seq": next(self._numbers)} | self._file_field)
        for each in (self._delivery, *self._observers):
            if each:
                each.send(message)

    def _heard(self, chunk: Chunk) -> None:
        has_news = self._status.heard(chunk)
        if len(chunk.samples):
            self._systemd.feed_watchdog()
            if self._wants_tracks and self._delivery and self._listener:
                self._delivery.send_tracks(
                    {**each, **self._file_field} for each in self._listener.tracks()
                )
        for observer in self._observers:
            observer.heard(chunk)
        if has_news or not (self._delivery and self._delivery.live):
            self._report()

    def _report(self) -> None:
        if self._delivery:
            self._delivery.keep_up()
            if self._systemd.is_listening:
                state, faults = self._status.condition(*self._delivery.faults)
                self._systemd.describe("; ".join([state, *faults]))
