"""Recover the intact messages of a damaged outbox.

SQLite reaches rows only through its header, its schema and its trees, so a few bad bytes there
hide them all. Here each page is read by itself, as sqlite.org/fileformat.html describes.
"""

import json
import os
import struct
from collections.abc import Iterator
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Any

from edge.publish.outbox_file import GROUP, PAGE_BYTES, Counters, OutboxFile, Row, is_intact

_DISK_FAULTS = ("is full", "I/O error", "readonly", "unable to open", "is locked")
_GARBLED = (LookupError, ValueError, struct.error)
_TABLE_LEAF, _LABEL_PAGE = b"\x0d", 4
_LOG_HEADER_BYTES, _FRAME = 32, struct.Struct(">II8s8x")  # Page, size after a commit, salts.
_INTEGER_BYTES = (0, 1, 2, 3, 4, 6, 8, 8, 0, 0, 0, 0)  # By serial type. Types 8 and 9 are 0 and 1.
_MOST_LOCAL, _LEAST_LOCAL = PAGE_BYTES - 35, (PAGE_BYTES - 12) * 32 // 255 - 23


def is_damage(error: Exception) -> bool:
    """Whether the file is at fault, rather than the disk. Python 3.10 gives no error codes."""
    return not isinstance(error, OSError) and not any(each in str(error) for each in _DISK_FAULTS)


def recover(path: Path, quota_bytes: float, name: str, broker: str) -> tuple[int, int]:
    """Put a new file in its place, and keep the old. Returns the messages saved and lost.

    It is for `broker` only if the old one no longer says which it was for.
    """
    draft, before = path.with_suffix(".draft"), Counters(path)
    _remove_companions(draft)
    draft.unlink(missing_ok=True)
    with ExitStack() as stack:
        pages = _Pages(stack.enter_context(path.open("rb")).fileno(), Path(f"{path}-wal"))
        outbox = stack.enter_context(closing(OutboxFile(draft, quota_bytes)))
        outbox.device, outbox.broker = name, broker
        places = sorted(pages.messages())
        for start in range(0, len(places), GROUP):
            rows = []
            for _, number, cell in places[start : start + GROUP]:
                _, (_, payload, notice, _) = pages.record(number, cell)
                with suppress(ValueError, TypeError, LookupError):
                    outbox.device = json.loads(payload)["device"]
                rows.append(Row(payload, b'"phase": "update"' in payload, notice == 1))
            outbox.add(rows)
        with suppress(*_GARBLED):
            _, (device, meant_for, _) = pages.record(_LABEL_PAGE, 0)
            if isinstance(device, str) and str(meant_for).startswith("mqtt"):
                outbox.device, outbox.broker = device, meant_for
        lost = max(0, before.waiting - outbox.depth - outbox.dropped)
        outbox.add(dropped=before.dropped + lost)
        outbox.sync()
    _remove_companions(draft)
    Path(f"{path}-wal").unlink(missing_ok=True)
    path.replace(path.with_suffix(".damaged"))
    draft.replace(path)
    before.note(outbox.depth, outbox.dropped)
    return outbox.depth, lost


def _remove_companions(path: Path) -> None:
    for suffix in ("-wal", "-tally"):
        Path(f"{path}{suffix}").unlink(missing_ok=True)


class _Pages:
    """A database's pages, from 1, with those committed to its write-ahead log laid over them."""

    def __init__(self, descriptor: int, log_path: Path) -> None:
        self._descriptor = descriptor
        self._logged: dict[int, bytes] = {}
        log, pending = log_path.read_bytes() if log_path.exists() else b"", {}
        frame_bytes = _FRAME.size + PAGE_BYTES
        for at in range(_LOG_HEADER_BYTES, len(log) - frame_bytes + 1, frame_bytes):
            number, size_after_commit, salts = _FRAME.unpack_from(log, at)
            if salts == log[40:48]:  # The first frame's. Others are left from an earlier round.
                pending[number] = log[at + _FRAME.size : at + frame_bytes]
                self._logged |= pending if size_after_commit else {}
        stored = range(1, -(-os.fstat(descriptor).st_size // PAGE_BYTES) + 1)
        self._numbers = {*stored, *self._logged} - {0}

    def messages(self) -> Iterator[tuple[int, int, int]]:
        """The id, page and cell of each row with the right checksum."""
        for number in self._numbers - self._free():
            page = self._read(number)
            for cell in range(int.from_bytes(page[3:5], "big") * page.startswith(_TABLE_LEAF)):
                with suppress(*_GARBLED):
                    row_id, (_, payload, _, crc) = self.record(number, cell)
                    if payload and is_intact(payload, crc):
                        yield row_id, number, cell

    def record(self, number: int, cell: int) -> tuple[int, list[Any]]:
        """A row's id and its columns."""
        page = self._read(number)
        size, at = _varint(page, struct.unpack_from(">H", page, 8 + 2 * cell)[0])
        row_id, at = _varint(page, at)
        local = (
            size if size <= _MOST_LOCAL else _LEAST_LOCAL + (size - _LEAST_LOCAL) % (PAGE_BYTES - 4)
        )
        local = local if local <= _MOST_LOCAL else _LEAST_LOCAL
        content, overflow = page[at : at + local], page[at + local :]
        for _ in range(min(-((local - size) // (PAGE_BYTES - 4)), len(self._numbers))):
            overflow = self._read(struct.unpack_from(">I", overflow)[0])
            content += overflow[4:]
        header_end, at = _varint(content, 0)
        columns: list[Any] = []
        start = header_end
        while at < header_end:
            kind, at = _varint(content, at)
            value = content[start : start + (_INTEGER_BYTES[kind] if kind < 12 else kind // 2 - 6)]
            start += len(value)
            if kind >= 12:
                columns.append(value.decode() if kind % 2 else value)
            else:
                columns.append(int.from_bytes(value, "big", signed=True) + (kind == 9))
        return row_id, columns

    def _free(self) -> set[int]:
        """Such pages can hold copies of rows that were delivered. Without the list those repeat."""
        free: set[int] = set()
        with suppress(*_GARBLED):
            [trunk] = struct.unpack_from(">I", self._read(1), 32)
            while trunk in self._numbers and trunk not in free:
                page = self._read(trunk)
                following, leaves = struct.unpack_from(">II", page)
                free |= {trunk, *struct.unpack_from(f">{leaves}I", page, 8)}
                trunk = following
        return free

    def _read(self, number: int) -> bytes:
        if number not in self._numbers:
            raise LookupError(number)
        offset = (number - 1) * PAGE_BYTES
        return self._logged.get(number) or os.pread(self._descriptor, PAGE_BYTES, offset)


def _varint(content: bytes, at: int) -> tuple[int, int]:
    """The number, and where it ends. None of ours needs the ninth byte."""
    value = 0
    for end in range(at, at + 8):
        value = value << 7 | content[end] & 0x7F
        if content[end] < 0x80:
            return value, end + 1
    raise ValueError("not a number")
