"""Messages that wait for the broker: in a file, and in memory for as long as the disk fails."""

import fcntl
import logging
import math
import shutil
import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from itertools import count
from pathlib import Path

from edge.publish.outbox_file import GROUP, STORAGE_ERRORS, OutboxFile, Row
from edge.publish.recovery import is_damage, recover
from edge.publish.topics import plain_name
from firmware_config.errors import EdgeError

log = logging.getLogger(__name__)

_MEMORY_BYTES = 10e6
_RETRY_S = 3.0  # Between tries of a disk that has failed.
_FULL_BYTES = 100_000


class Outbox:
    """No fault of the disk gets past it. All that is on disk is older than all in memory.

    Each file in `folder` belongs to one name, and to one process at a time. Messages go to the
    broker that they were meant for; only a `live` run takes its own along to a new one.
    """

    def __init__(
        self,
        folder: Path,
        quota_bytes: float,
        name: str,
        broker: str,
        live: bool,
        orphan: Path | None = None,
    ) -> None:
        self.folder, self.name, self._broker, self._live = folder, name, broker, live
        self._quota_bytes, self._orphan = quota_bytes, orphan
        self._claim = ExitStack()
        self._path: Path | None = None
        self._disk: OutboxFile | None = None
        self._memory = OutboxFile(None, _MEMORY_BYTES)
        self._in_flight: deque[tuple[OutboxFile, Row]] = deque()
        self._damage: Exception | None = None  # Found in use, and not yet repaired.
        self._failed_at = -math.inf
        self.fault: str | None = None
        self.repairs = 0
        with self._on_disk():
            self._claim_a_file()

    @property
    def depth(self) -> int:
        return sum(each.depth for each in self._files)

    @property
    def depth_in_memory(self) -> int:
        return self._memory.depth

    @property
    def dropped(self) -> int:
        return sum(each.dropped for each in self._files)

    @property
    def is_settled(self) -> bool:
        """Whether `tend` has nothing left to do."""
        return not self.fault and all(each.is_settled for each in self._files)

    def disk_is_full(self) -> bool:
        """SQLite may not notice, while it has pages of its own to use again."""
        with suppress(OSError):
            return shutil.disk_usage(self.folder).free < _FULL_BYTES
        return False

    def add(self, rows: Sequence[Row] = (), dropped: int = 0) -> None:
        """Commit `rows`, a count of messages dropped elsewhere, and what was acknowledged."""
        if self._disk and not self.fault:
            with self._on_disk():
                self._disk.add(rows, dropped)
                return
        self._memory.add(rows, dropped)

    def take(self, most: int) -> list[Row]:
        """The oldest rows that are not in flight yet."""
        file, rows = None, []
        while self._disk and self._disk is not file:  # Again, if damage was found and repaired.
            file = self._disk
            with self._on_disk():
                rows = file.take(most)
        if not (file and rows):
            file, rows = self._memory, self._memory.take(most)
        self._in_flight.extend((file, row) for row in rows)
        return rows

    def acknowledge(self) -> Row:
        """The oldest row in flight."""
        file, row = self._in_flight.popleft()
        file.acknowledge(row)
        return row

    def rewind(self) -> None:
        """What is in flight will be taken again."""
        while self._in_flight:
            self._in_flight.pop()[0].rewind()

    def tend(self) -> None:
        """Write what was put off. Call it each second until it is settled."""
        self._memory.tend()
        if self._disk and not self.fault:
            with self._on_disk():
                self._disk.tend()
        elif time.monotonic() > self._failed_at + _RETRY_S:
            self._return_to_disk()

    def others(self) -> list[Path]:
        return sorted(set(self.folder.glob("*.sqlite3")) - {self._path})

    def adopt(self, path: Path) -> "Outbox":
        """One of the `others`. It is empty if it is in use, or meant for another broker."""
        return Outbox(self.folder, self._quota_bytes, self.name, self._broker, self._live, path)

    def close(self) -> None:
        self.rewind()
        self._return_to_disk()
        self._claim.close()
        self._memory.close()

    @property
    def _files(self) -> list[OutboxFile]:
        return [each for each in (self._disk, self._memory) if each]

    def _claim_a_file(self) -> None:
        """The first of this name's files that is free, and holds nothing for another broker."""
        self.folder.mkdir(0o700, parents=True, exist_ok=True)
        own = (self.folder / f"{plain_name(self.name)}.{number}.sqlite3" for number in count(1))
        for path in [self._orphan] if self._orphan else own:
            with ExitStack() as stack:
                try:
                    lock = stack.enter_context(path.with_suffix(".lock").open("ab"))
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    file = stack.enter_context(closing(self._open_or_recover(path)))
                except BlockingIOError:
                    continue
                except EdgeError as error:
                    log.warning("%s: left as it is (%s)", path, error)
                    continue
                is_ours = self._live and file.device == self.name
                if file.depth and file.broker != self._broker and not is_ours:
                    if self._orphan:
                        log.warning("%s: %d messages wait for a run that publishes to %s",
                                    path, file.depth, file.broker)  # fmt: skip
                    continue
                if self._orphan:
                    self.name = file.device
                elif file.depth:
                    log.info("%s: %d messages wait; sending to %s", path, file.depth, self._broker)
                file.device, file.broker = self.name, self._broker
                self._disk, self._path, self._claim = file, path, stack.pop_all()
                return

    def _open_or_recover(self, path: Path) -> OutboxFile:
        damage = self._damage if path == self._path else None
        if not damage:
            try:
                return OutboxFile(path, self._quota_bytes)
            except STORAGE_ERRORS as error:
                if not is_damage(error):
                    raise
                damage = error
        saved, lost = recover(path, self._quota_bytes, self.name, self._broker)
        log.warning("%s: damaged (%s); saved %d messages, and lost %d", path, damage, saved, lost)
        self._damage, self.repairs = None, self.repairs + 1
        return OutboxFile(path, self._quota_bytes)

    def _return_to_disk(self) -> None:
        if not self.fault or self._memory.in_flight:
            return
        with self._on_disk():
            if not self._disk:
                self._claim_a_file()
            if not (disk := self._disk):
                return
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
                log.info("%s: in use again", self.folder)
                self.fault = None

    @contextmanager
    def _on_disk(self) -> Iterator[None]:
        try:
            yield
        except STORAGE_ERRORS as error:
            was_sound, cause = not self.fault, getattr(error, "strerror", None) or error
            self.fault = f"{self.folder}: {cause}; messages wait in memory"
            self._failed_at = time.monotonic()
            if was_sound:
                log.warning("%s", self.fault)
            if self._disk and is_damage(error):
                self._damage, self._disk = error, None
                self._claim.close()
                if was_sound:
                    self._return_to_disk()
