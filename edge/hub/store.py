"""The hub's state, in SQLite. Events are kept nowhere else, so memory is flat, a restart loses
nothing, and a backlog that comes late still finds the events that it belongs with.
"""

import json
import sqlite3
from array import array
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from dataclasses import fields
from operator import attrgetter
from pathlib import Path

from edge.hub.event import Event
from edge.hub.incoming import DeviceStatus
from edge.hub.position import Position
from firmware_config.atomic import check_writable
from firmware_config.errors import EdgeError, refuse_newer

_VERSION = 1
MOST_EVENTS = 1_000_000  # And as many positions. More lets a backlog be later, and takes more disk.
_FIELDS = [each.name for each in fields(Event)]
_values_of = attrgetter(*_FIELDS)
# An update keeps the rowid, by which the oldest are found.
_SAVE_EVENT = (
    f"INSERT INTO events VALUES ({','.join('?' * len(_FIELDS))}) ON CONFLICT (device, id) "
    f"DO UPDATE SET {', '.join(f'{name} = excluded.{name}' for name in _FIELDS[2:])}"
)
_SCHEMA = f"""
CREATE TABLE IF NOT EXISTS devices (name PRIMARY KEY, status);
CREATE TABLE IF NOT EXISTS events ({", ".join(_FIELDS)}, UNIQUE (device, id));
CREATE INDEX IF NOT EXISTS events_by_time ON events (device, until_s, onset_s);
CREATE INDEX IF NOT EXISTS events_by_position ON events (position) WHERE position IS NOT NULL;
CREATE INDEX IF NOT EXISTS open_events ON events (device) WHERE until_s > heard_s;
CREATE TABLE IF NOT EXISTS pending (due_s, device, id, moment_s);
CREATE INDEX IF NOT EXISTS pending_by_due ON pending (due_s);
CREATE TABLE IF NOT EXISTS positions (id UNIQUE, position, is_sent);
CREATE INDEX IF NOT EXISTS unsent_positions ON positions (is_sent) WHERE NOT is_sent;
PRAGMA user_version = {_VERSION};
"""


@contextmanager
def open_store(path: Path) -> Iterator["Store"]:
    """A fault ends the run. What was not committed has not been acknowledged, and comes again."""
    check_writable(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with closing(Store(path)) as store:
            yield store
    except sqlite3.OperationalError as error:
        if "locked" in str(error):
            raise EdgeError(
                f"{path}: another edge-hub is using it; give each its own --state-dir and --name"
            ) from error
        raise EdgeError(f"{path}: {error}; check the disk, or give another --state-dir") from error
    except sqlite3.DatabaseError as error:
        kept = path.replace(path.with_suffix(".damaged"))
        raise EdgeError(
            f"{path}: is damaged ({error}), and is now {kept.name}; start again, with no history"
        ) from error


class Store:
    """Changes last once they are committed. With no path, they are kept in memory."""

    def __init__(self, path: Path | None = None) -> None:
        self._db = sqlite3.connect(path or ":memory:", timeout=0)
        try:
            self._db.execute("PRAGMA locking_mode = EXCLUSIVE")
            refuse_newer(self._db.execute("PRAGMA user_version").fetchone()[0], _VERSION)
            self._db.executescript(f"PRAGMA journal_mode = WAL; PRAGMA synchronous = 1; {_SCHEMA}")
        except ValueError as error:
            raise EdgeError(f"{path}: {error}") from error

    def commit(self) -> None:
        self._db.commit()

    def close(self) -> None:
        self._db.close()

    def forget_oldest(self) -> None:
        for table in ("events", "positions"):
            newest = f"SELECT max(rowid) FROM {table}"
            self._db.execute(f"DELETE FROM {table} WHERE rowid <= ({newest}) - {MOST_EVENTS}")

    def statuses(self) -> dict[str, DeviceStatus]:
        rows = self._db.execute("SELECT name, status FROM devices")
        return {name: DeviceStatus.model_validate_json(status) for name, status in rows}

    def save_status(self, device: str, status: DeviceStatus) -> None:
        self._db.execute("REPLACE INTO devices VALUES (?, ?)", (device, status.model_dump_json()))

    def forget_device(self, device: str) -> None:
        self._db.execute("DELETE FROM devices WHERE name = ?", (device,))

    def event(self, device: str, event_id: str) -> Event | None:
        return next(self._events("device = ? AND id = ?", device, event_id), None)

    def save_event(self, event: Event) -> None:
        self._db.execute(_SAVE_EVENT, _values_of(event))

    def events_sounding(
        self, devices: Collection[str], first_s: float, last_s: float, slack_s: float, most: int
    ) -> Iterator[Event]:
        """Those that sound at about either time."""
        return self._events(
            f"device IN ({','.join('?' * len(devices))}) AND until_s > ? AND onset_s < ? "
            "AND (onset_s < ? OR until_s > ?) ORDER BY abs(onset_s - ?) LIMIT ?",
            *devices,
            *(first_s - slack_s, last_s + slack_s, first_s + slack_s, last_s - slack_s),
            *(first_s, most),
        )

    def events_of(self, position: str | None) -> Iterator[Event]:
        return self._events("position = ?", position)

    def latest_events(self, device: str, most: int) -> Iterator[Event]:
        return self._events("device = ? ORDER BY until_s DESC LIMIT ?", device, most)

    def cut_off(self, device: str) -> None:
        """Its open events are no longer taken to go on."""
        query = "UPDATE events SET until_s = heard_s WHERE device = ? AND until_s > heard_s"
        self._db.execute(query, (device,))

    def add_pending(self, due_s: float, event: Event, moment_s: float) -> None:
        row = due_s, event.device, event.id, moment_s
        self._db.execute("INSERT INTO pending VALUES (?, ?, ?, ?)", row)

    def postpone_pending(self, due_s: float) -> None:
        self._db.execute("UPDATE pending SET due_s = ?", (due_s,))

    def pop_pending(self, now_s: float, most: int) -> list[tuple[str, str, float]]:
        """The device, event and moment of those that are due."""
        query = "SELECT rowid, device, id, moment_s FROM pending WHERE due_s <= ? ORDER BY due_s"
        rows = self._db.execute(f"{query} LIMIT ?", (now_s, most)).fetchall()
        self._db.executemany("DELETE FROM pending WHERE rowid = ?", [row[:1] for row in rows])
        return [row[1:] for row in rows]

    def position(self, position_id: str | None) -> Position | None:
        return next(self._positions("id = ?", position_id), None)

    def save_position(self, position: Position) -> None:
        row = position.message["id"], json.dumps(position)
        self._db.execute("REPLACE INTO positions VALUES (?, ?, FALSE)", row)

    def latest_positions(self, most: int) -> list[Position]:
        """The oldest is first."""
        return list(self._positions("TRUE ORDER BY rowid DESC LIMIT ?", most))[::-1]

    def unsent_positions(self) -> list[Position]:
        return list(self._positions("NOT is_sent"))

    def mark_sent(self) -> None:
        self._db.execute("UPDATE positions SET is_sent = TRUE WHERE NOT is_sent")

    def _events(self, condition: str, *values: object) -> Iterator[Event]:
        rows = self._db.execute(f"SELECT * FROM events WHERE {condition}", values).fetchall()
        for row in rows:
            event = Event(*row)
            event.trail = array("d", row[-1])
            yield event

    def _positions(self, condition: str, *values: object) -> Iterator[Position]:
        rows = self._db.execute(f"SELECT position FROM positions WHERE {condition}", values)
        return (Position(*json.loads(text)) for (text,) in rows.fetchall())
