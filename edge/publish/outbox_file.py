"""An outbox's file: a queue of messages in SQLite, within a quota. One thread uses it at a time."""

import sqlite3
import struct
import time
import zlib
from collections.abc import Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

from firmware_config.errors import EdgeError

FORMAT_VERSION = 1
_LAST_VERSION = 99  # A higher number is damage, and no release's.
GROUP = 128  # The most rows to add in one commit, which bounds the log.
# Garbled text in a file makes sqlite3 fail to decode it.
STORAGE_ERRORS = (OSError, sqlite3.Error, UnicodeDecodeError)
# Spare rows have a table of their own, so that dropping the oldest frees whole pages.
_TABLES = ("spare", "kept")
_COLUMNS = "id INTEGER PRIMARY KEY, payload BLOB, notice INTEGER, crc INTEGER"
_SCHEMA = f"""
    BEGIN;
    CREATE TABLE spare ({_COLUMNS});
    CREATE TABLE kept ({_COLUMNS});
    CREATE TABLE label (device TEXT, broker TEXT, dropped INTEGER);
    INSERT INTO label VALUES ('', '', 0);
    PRAGMA user_version = {FORMAT_VERSION};
    COMMIT;
"""
_NEXT = """
    SELECT *, 1 FROM spare WHERE id > :after UNION ALL SELECT *, 0 FROM kept WHERE id > :after
    ORDER BY id LIMIT :most
"""
PAGE_BYTES, _LOG_PAGES = 2048, 128
_LOG_BYTES = 600_000  # The quota's share for the log: those pages, and one commit more.
_DROP_ROWS = 16
_DELETE_AFTER_S = 2.0  # Longer spares the disk, and repeats more after a crash.
_SYNC_AFTER_S = 4.0  # Longer spares the disk, and loses more in a power cut.
_COUNTERS = struct.Struct("<3Q")  # The format's version, the messages that wait, and those dropped.


class Row(NamedTuple):
    payload: bytes
    spare: bool = False  # Goes first when the quota is reached.
    notice: bool = False  # Home Assistant is told of it.
    id: int = 0  # The outbox gives it.


class OutboxFile:
    """Rows are added, taken to be sent, and acknowledged, all in one order.

    A commit survives a kill at once, and a power cut once `tend` has synced it.
    """

    device: str  # Whose messages these are,
    broker: str  # and where they are meant to go.
    dropped: int
    depth: int  # Rows that are not acknowledged.
    _last_id: int
    _saved_label: tuple[str, str, int]

    def __init__(self, path: Path | None, quota_bytes: float) -> None:
        """With no path it is in memory."""
        self._most_pages = (quota_bytes - _LOG_BYTES) // PAGE_BYTES
        self._counters = Counters(path)
        self._db = sqlite3.connect(path or ":memory:", check_same_thread=False)
        try:
            self._open()
        except BaseException:
            self._db.close()
            raise
        self._taken_id = self._acknowledged_id = self._undeleted = self.in_flight = 0
        self._saved_at = 0.0
        self._unsynced_since: float | None = None

    @property
    def is_settled(self) -> bool:
        """Whether `tend` has nothing left to do."""
        return not self._undeleted and self._unsynced_since is None

    def add(self, rows: Sequence[Row] = (), dropped: int = 0) -> None:
        """Commit `rows`, a count of messages dropped elsewhere, and what else has changed."""
        evicted = 0
        with self._db:
            for table in _TABLES if self._undeleted else ():
                self._db.execute(f"DELETE FROM {table} WHERE id <= ?", [self._acknowledged_id])
            for number, row in enumerate(rows, self._last_id + 1):
                self._db.execute(
                    f"INSERT INTO {_TABLES[not row.spare]} VALUES (?, ?, ?, ?)",
                    (number, row.payload, row.notice, zlib.crc32(row.payload)),
                )
            if rows:
                evicted = self._evict()
            label = self.device, self.broker, self.dropped + dropped + evicted
            if label != self._saved_label:
                self._db.execute("UPDATE label SET device = ?, broker = ?, dropped = ?", label)
        self._saved_label, self.dropped = label, label[2]
        self._last_id += len(rows)
        self.depth += len(rows) - evicted
        self._undeleted, self._saved_at = 0, time.monotonic()
        # Only `sync` raises the counter, so that messages which leave at once cost no second write.
        self._counters.note(min(self._counters.waiting, self.depth), self.dropped)
        if rows and self._unsynced_since is None:
            self._unsynced_since = self._saved_at

    def take(self, most: int) -> list[Row]:
        if self.depth == self.in_flight:
            return []
        found = self._db.execute(_NEXT, {"after": self._taken_id, "most": most}).fetchall()
        if not found or not all(is_intact(payload, crc) for _, payload, _, crc, _ in found):
            raise sqlite3.DatabaseError("a message is missing, or has the wrong checksum")
        rows = [Row(data, bool(spare), bool(notice), id_) for id_, data, notice, _, spare in found]
        self._taken_id = rows[-1].id
        self.in_flight += len(rows)
        return rows

    def acknowledge(self, row: Row) -> None:
        """The oldest row in flight. The next commit deletes it."""
        self._acknowledged_id = row.id
        self._undeleted += 1
        self.in_flight -= 1
        self.depth -= 1
        if not self.depth:
            self._unsynced_since = None  # Nothing is left that a power cut could lose.

    def rewind(self) -> None:
        """What is in flight will be taken again."""
        self._taken_id, self.in_flight = self._acknowledged_id, 0

    def tend(self) -> None:
        """Write what was put off to spare the disk. Call it each second until it is settled."""
        now = time.monotonic()
        if self._undeleted >= GROUP or (self._undeleted and now > self._saved_at + _DELETE_AFTER_S):
            self.add()
        if self._unsynced_since is not None and now > self._unsynced_since + _SYNC_AFTER_S:
            self.sync()

    def try_a_write(self) -> None:
        self._db.execute(f"PRAGMA user_version = {FORMAT_VERSION}")

    def sync(self) -> None:
        self._unsynced_since = None
        self._db.execute("PRAGMA wal_checkpoint")
        self._counters.note(self.depth, self.dropped)

    def close(self) -> None:
        self._counters.note(self.depth, self.dropped)
        # If this fails, some messages will go out twice.
        with closing(self._db), suppress(*STORAGE_ERRORS):
            self.add()
            if not self.depth and self._number("PRAGMA freelist_count") > _LOG_PAGES:
                self._db.execute("VACUUM")

    def _open(self) -> None:
        # An exclusive lock does without the log's shared-memory file, which a full disk denies.
        self._db.executescript(f"""
            PRAGMA locking_mode = EXCLUSIVE; PRAGMA page_size = {PAGE_BYTES};
            PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA secure_delete = OFF;
            PRAGMA wal_autocheckpoint = {_LOG_PAGES}; PRAGMA journal_size_limit = {_LOG_BYTES};
            PRAGMA cache_size = 128; PRAGMA temp_store = MEMORY;
        """)
        version = self._number("PRAGMA user_version")
        if FORMAT_VERSION < version <= _LAST_VERSION:
            raise EdgeError("a newer release wrote it; upgrade edge-seld to send it")
        if not 0 <= version <= FORMAT_VERSION:
            raise sqlite3.DatabaseError("its version is garbled")
        if not version:
            if self._counters.waiting:
                raise sqlite3.DatabaseError("it is empty")
            self._db.executescript(_SCHEMA)
        # New rows that were added to a damaged tree could be lost with it.
        if self._db.execute("PRAGMA quick_check(1)").fetchone()[0] != "ok":
            raise sqlite3.DatabaseError("it fails SQLite's check")
        self._db.execute(_NEXT, {"after": 0, "most": 0})  # Fails if the schema is garbled.
        label = self._db.execute("SELECT * FROM label").fetchone()
        if [*map(type, label or ())] != [str, str, int]:
            raise sqlite3.DatabaseError("its label is missing")
        self.device, self.broker, self.dropped = self._saved_label = label
        self.depth = sum(self._number(f"SELECT count(*) FROM {table}") for table in _TABLES)
        self._last_id = max(self._number(f"SELECT max(id) FROM {table}") for table in _TABLES)

    def _evict(self) -> int:
        evicted = 0
        for table in _TABLES:
            oldest = f"SELECT id FROM {table} WHERE id > ? ORDER BY id LIMIT {_DROP_ROWS}"
            while True:
                pages = self._number("PRAGMA page_count") - self._number("PRAGMA freelist_count")
                if pages <= self._most_pages:
                    return evicted
                delete = f"DELETE FROM {table} WHERE id IN ({oldest})"
                if not (deleted := self._db.execute(delete, [self._taken_id]).rowcount):
                    break
                evicted += deleted
        return evicted

    def _number(self, query: str) -> int:
        return self._db.execute(query).fetchone()[0] or 0


class Counters:
    """Kept beside the outbox's file, to tell what damage has cost. They are 0 if unreadable."""

    def __init__(self, outbox: Path | None) -> None:
        self._path = outbox and Path(f"{outbox}-tally")
        self.waiting = self.dropped = 0
        with suppress(OSError, struct.error):
            version, *counts = _COUNTERS.unpack(self._path.read_bytes() if self._path else b"")
            if version == FORMAT_VERSION:
                self.waiting, self.dropped = counts

    def note(self, waiting: int, dropped: int) -> None:
        if self._path and (waiting, dropped) != (self.waiting, self.dropped):
            self.waiting, self.dropped = waiting, dropped
            # Written in place, which a full disk allows.
            with suppress(OSError), self._path.open("r+b" if self._path.exists() else "wb") as file:
                file.write(_COUNTERS.pack(FORMAT_VERSION, waiting, dropped))
                file.truncate()


def is_intact(payload: object, crc: object) -> bool:
    return isinstance(payload, bytes) and zlib.crc32(payload) == crc
