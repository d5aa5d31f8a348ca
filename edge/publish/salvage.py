"""Mend a damaged outbox."""

import heapq
import sqlite3
from collections.abc import Iterator
from contextlib import closing, suppress
from itertools import islice
from pathlib import Path

from edge.publish.outbox import GROUP, TABLES, Outbox, Row, checked_row
from edge.publish.tally import Tally

_DISK_FAULTS = ("is full", "I/O error", "readonly", "unable to open", "is locked")
_LAST_ID = 1 << 40


def is_damage(error: Exception) -> bool:
    """Whether the file is at fault, rather than the disk. Python 3.10 gives no error codes."""
    return not isinstance(error, OSError) and not any(each in str(error) for each in _DISK_FAULTS)


def mend(path: Path, quota_bytes: float, device: str, broker: str) -> tuple[int, int]:
    """Put a new outbox in its place, and keep the old. Returns the messages saved and lost."""
    draft, before = path.with_suffix(".draft"), Tally(path)
    Tally(draft).discard()
    draft.unlink(missing_ok=True)
    with closing(Outbox(draft, quota_bytes)) as outbox, closing(sqlite3.connect(path)) as db:
        with suppress(sqlite3.Error, UnicodeDecodeError):
            # The second makes SQLite put up with a file that is cut short.
            db.executescript("PRAGMA locking_mode = EXCLUSIVE; PRAGMA writable_schema = ON")
        outbox.device, outbox.broker = _addressee(db) or (device, broker)
        rows = heapq.merge(*(_readable(db, each) for each in TABLES), key=lambda row: row.id)
        while group := list(islice(rows, GROUP)):
            outbox.add(group)
        lost = max(0, before.waiting - outbox.depth - outbox.dropped)
        outbox.add(dropped=before.dropped + lost)
        outbox.sync()
    Tally(draft).discard()
    Path(f"{path}-wal").unlink(missing_ok=True)
    path.replace(path.with_suffix(".damaged"))
    draft.replace(path)
    before.note(outbox.depth, outbox.dropped)
    return outbox.depth, lost


def _addressee(db: sqlite3.Connection) -> tuple[str, str] | None:
    """The device and the broker, which may not be those of the run that found the damage."""
    with suppress(sqlite3.Error, UnicodeDecodeError):
        label = db.execute("SELECT device, broker FROM label").fetchone()
        if label and all(isinstance(each, str) for each in label):
            return label
    return None


def _readable(db: sqlite3.Connection, table: str) -> Iterator[Row]:
    """Every row that can be reached and has the right checksum, in order."""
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
