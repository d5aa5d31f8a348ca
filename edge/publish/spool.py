"""The outbox on disk, and one in memory for as long as the disk fails."""

import logging
import math
import shutil
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress

from edge.publish.outbox import GROUP, STORAGE_ERRORS, Outbox, Row
from edge.publish.outbox_folder import OutboxFolder
from edge.publish.salvage import is_damage

log = logging.getLogger(__name__)

_MEMORY_BYTES = 10e6
_RETRY_S = 3.0
_FULL_BYTES = 100_000


class Spool:
    """No fault of the disk gets past it. All that is on disk is older than all in memory."""

    def __init__(self, folder: OutboxFolder) -> None:
        self._folder, self._claim = folder, ExitStack()
        self._disk: Outbox | None = None
        self._memory = Outbox(None, _MEMORY_BYTES)
        self._fault: str | None = None
        self._failed_at = -math.inf
        with self._on_disk():
            self._disk = self._claim.enter_context(folder.claim())

    @property
    def depth(self) -> int:
        return sum(each.depth for each in self._outboxes)

    @property
    def depth_in_memory(self) -> int:
        return self._memory.depth

    @property
    def dropped(self) -> int:
        return sum(each.dropped for each in self._outboxes)

    @property
    def fault(self) -> str | None:
        return self._fault and f"{self._folder.path}: {self._fault}; messages wait in memory"

    @property
    def is_settled(self) -> bool:
        return not self._fault and all(each.is_settled for each in self._outboxes)

    def disk_is_full(self) -> bool:
        """The outbox may not notice, while it has pages of its own to use again."""
        with suppress(OSError):
            return shutil.disk_usage(self._folder.path).free < _FULL_BYTES
        return False

    def add(self, rows: Sequence[Row] = (), dropped: int = 0) -> None:
        if self._disk and not self._fault:
            with self._on_disk():
                self._disk.add(rows, dropped)
                return
        self._memory.add(rows, dropped)

    def take(self, most: int) -> tuple[Outbox, list[Row]]:
        disk = None
        while self._disk and self._disk is not disk:  # Again, if damage was found and mended.
            disk = self._disk
            with self._on_disk():
                if rows := disk.take(most):
                    return disk, rows
        return self._memory, self._memory.take(most)

    def tend(self) -> None:
        self._memory.tend()
        if self._disk and not self._fault:
            with self._on_disk():
                self._disk.tend()
        elif time.monotonic() > self._failed_at + _RETRY_S:
            self.return_to_disk()

    def return_to_disk(self) -> None:
        if not self._fault or self._memory.in_flight:
            return
        with self._on_disk():
            disk = self._disk = self._disk or self._claim.enter_context(self._folder.claim())
            disk.try_a_write()
            disk.add(dropped=self._memory.dropped)
            self._memory.dropped = 0
            while rows := self._memory.take(GROUP):
                try:
                    disk.add(rows)
                    for row in rows:
                        self._memory.acknowledge(row)
                finally:
                    self._memory.rewind()
            if not self.disk_is_full():
                log.info("%s: in use again", self._folder.path)
                self._fault = None

    def close(self) -> None:
        self._claim.close()
        self._memory.close()

    @property
    def _outboxes(self) -> list[Outbox]:
        return [each for each in (self._disk, self._memory) if each]

    @contextmanager
    def _on_disk(self) -> Iterator[None]:
        try:
            yield
        except STORAGE_ERRORS as error:
            was_sound = not self._fault
            self._fault = getattr(error, "strerror", None) or str(error)
            self._failed_at = time.monotonic()
            if was_sound:
                log.warning("%s", self.fault)
            if self._disk and is_damage(error):
                self._folder.damage, self._disk = error, None
                self._claim.close()
                if was_sound:
                    self.return_to_disk()
