"""Write to a disk that may be full or slow, without ever holding up a sound card."""

import logging
import queue
import threading
from collections.abc import Callable

from firmware_config.errors import EdgeError

log = logging.getLogger(__name__)

_CLOSE_S = 5.0  # Longer saves more from a slow disk, and delays the exit more.


class DiskWriter:
    """Live, writes wait for a thread, and one that fails or finds no room is a `fault`.

    A recording can wait for the disk, so its writes are made at once, and a failure ends the run.
    """

    def __init__(self, what: str, most_waiting: int, live: bool) -> None:
        self._what, self._most_waiting = what, most_waiting
        self.fault: str | None = None
        self._waiting: queue.SimpleQueue[Callable[[], object] | None] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._work, daemon=True) if live else None
        self._is_failing = False
        if self._thread:
            self._thread.start()

    def run(self, write: Callable[[], object]) -> bool:
        """Whether it was done, or can be expected to be."""
        if not self._thread:
            try:
                write()
            except OSError as error:
                raise EdgeError(self._describe(error.strerror)) from error
            return True
        if self._waiting.qsize() >= self._most_waiting:
            self.fault = self._describe("the disk is too slow")  # Not logged: that might wait too.
            return False
        is_expected = not self._is_failing
        self._waiting.put(write)
        return is_expected

    def close(self) -> None:
        if self._thread:
            self._waiting.put(None)
            self._thread.join(_CLOSE_S)

    def _work(self) -> None:
        while write := self._waiting.get():
            try:
                write()
            except OSError as error:
                self.fault = self._describe(error.strerror)
                if not self._is_failing:
                    log.warning("%s", self.fault)
                self._is_failing = True
            else:
                self.fault, self._is_failing = None, False

    def _describe(self, cause: str | None) -> str:
        return f"{self._what} cannot be written: {cause}; make room, or choose another place"
