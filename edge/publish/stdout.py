"""Messages on stdout: a JSON line each, or rows of a table for a person."""

import select
import threading
import time
from collections.abc import Callable
from queue import SimpleQueue
from typing import Any

from edge.events.message import Message

MOST_UNPRINTED = 10_000  # From here on, a blocked stdout misses messages.
_STUCK_S, _HURRIED_S, _POLL_S = 5.0, 1.0, 0.005
_STDOUT = 1
_ROW = "{:>9}  {:>5}  {:<6}  {:<14}  {:>10}  {:>7}  {:>9}  {:>8}"
_HEADINGS = ("time (s)", "event", "phase", "label", "confidence", "azimuth", "elevation", "dBFS")


class Printer:
    """Prints on a thread of its own, so that a reader who stops reading holds up nothing else."""

    def __init__(self, format_line: Callable[[Any], str]) -> None:
        self._format_line = format_line
        self._inbox: SimpleQueue[Any] = SimpleQueue()
        self._added = self._printed = self.missed = 0  # Each is changed by one thread only.
        self._blocked_s, self._closed = 0.0, False
        self._crash: Exception | None = None
        self._thread = threading.Thread(target=self._print, daemon=True)
        self._thread.start()

    @property
    def unprinted(self) -> int:
        return self._added - self._printed

    @property
    def fault(self) -> str | None:
        return "stdout is blocked; read it, or redirect it" if self._blocked_s > _STUCK_S else None

    def add(self, message: Any) -> None:
        if self.unprinted >= MOST_UNPRINTED:
            self.missed += 1
        else:
            self._added += 1
            self._inbox.put(message)

    def check(self) -> None:
        """Raise what printing did, such as a broken pipe."""
        if self._crash:
            raise self._crash

    def wait(self, stopped: Callable[[], bool]) -> None:
        """Until all is printed, or once `stopped`, for a moment more."""
        left_s = _HURRIED_S
        while self.unprinted and left_s > 0 and not self._crash:
            time.sleep(_POLL_S)
            left_s -= _POLL_S * stopped()
        self.check()

    def close(self) -> None:
        self._closed = True
        self._inbox.put(None)
        self._thread.join(_HURRIED_S)

    def _print(self) -> None:
        try:
            while (message := self._inbox.get()) is not None:
                # A write that blocked would hold stdout's lock, and Python could not exit.
                while not is_writable(_STDOUT, 0.1):
                    self._blocked_s += 0.1
                    if self._closed:
                        return
                print(self._format_line(message) + "\n", end="", flush=True)
                self._printed, self._blocked_s = self._printed + 1, 0.0
        except Exception as error:
            self._crash = error


def is_writable(descriptor: int, timeout_s: float = 0) -> bool:
    return bool(select.select([], [descriptor], [], timeout_s)[1])


def table_headings(with_file: bool) -> str:
    return _ROW.format(*_HEADINGS) + "  file" * with_file


def table_row(message: Message) -> str:
    row = _ROW.format(
        f"{message['t']:.2f}",
        message["id"].rpartition("-")[2],
        message["phase"],
        printable(message["label"]),
        f"{message['confidence']:.2f}",
        degrees(message["azimuth"]),
        degrees(message["elevation"]),
        f"{message['level_db']:.0f}",
    )
    file = message.get("file")
    return f"{row}  {printable(str(file))}" if file else row


def printable(text: str) -> str:
    """With control characters spelt out, since a terminal would obey them."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def degrees(angle: float | None) -> str:
    return "-" if angle is None else f"{round(angle)}°"
