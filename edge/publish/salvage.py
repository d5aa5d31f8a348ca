"""Mend a damaged outbox."""

import heapq
import sqlite3
from collections.abc import Iterator
from contextlib import closing, suppress
from itertools import islice
from pathlib import Path

from edge.publish.outbox import GROUP, TABLES, Outbox, Row, checked_row

_DISK_FAULTS = ("is full", "I/O error", "readonly", "unable to open", "is locked")
_LAST_ID = 1 << 40


def is_damage(error: Exception) -> bool:
    """Whether the file is at fault, rather than the disk. Python 3.10 gives no error codes."""
    return not isinstance(error, OSError) and not any(each in str(error) for each in _DISK_FAULTS)


def mend(path: Path, quota_bytes: float, device: str, broker: str) -> int:
    """Put a new outbox in its place, with as many messages as are returned. Keep the old file."""
    draft = path.with_suffix(".draft")
    draft.unlink(missing_ok=True)
    with closing(Outbox(draft, quota_bytes)) as outbox:
        outbox.device, outbox.broker = device, broker
        rows = _salvage(path)
        while group := list(islice(rows, GROUP)):
            outbox.add(group)
        outbox.sync()
    Path(f"{path}-wal").unlink(missing_ok=True)
    path.replace(path.with_suffix(".damaged"))
    draft.replace(path)
    return outbox.depth


def _salvage(path: Path) -> Iterator[Row]:
    """Every row that can be reached and has the right checksum, in order."""
    with closing(sqlite3.connect(path)) as db:
        with suppress(sqlite3.Error, UnicodeDecodeError):
            # The second makes SQLite put up with a file that is cut short.
            db.executescript("PRAGMA locking_mode = EXCLUSIVE; PRAGMA writable_schema = ON")
        yield from heapq.merge(*(_readable(db, each) for each in TABLES), key=lambda row: row.id)


def _readable(db: sqlite3.Connection, table: str) -> Iterator[Row]:
    query = f"SELECT *, {table == 'spare':d} FROM {table} WHERE id > ? ORDER BY id LIMIT 1"
    after = misses = 0
    while after < _LAST_ID:
        try:
            fields = db.execute(query, [after]).fetchone()
            if not fields:
                return
            if fields[0] <= after:
                raise sqlite3.DatabaseError("out of order")
            after, misses = fields[0], 0
            with suppress(sqlite3.DatabaseError):
                yield checked_row(*fields)
        except (sqlite3.DatabaseError, UnicodeDecodeError, TypeError):
            # Feel for the far side of the damage, in steps that grow so that the search ends.
            misses += 1
            after += 1 << misses // 64
