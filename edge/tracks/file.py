"""The tracks file: one line of JSON a block."""

import errno
from functools import partial
from io import FileIO
from pathlib import Path

from edge.tracks.disk_writer import DiskWriter
from firmware_config.atomic import check_writable

_MOST_WAITING = 1000  # About a minute.
_LARGEST_BYTES = 100e6  # Live, a larger file becomes FILE.1, so that the disk never fills.


class TracksFile:
    """It may be a named pipe. It is opened at the first line, so a refused run leaves it alone."""

    def __init__(self, path: str | Path, *, live: bool = False) -> None:
        self._path, self._live = Path(path), live
        if not (self._path.is_fifo() or self._path.is_char_device()):
            check_writable(self._path)
        self._file: FileIO | None = None
        self._size = 0
        self._writer = DiskWriter(f"{path}: tracks", _MOST_WAITING, live)

    @property
    def fault(self) -> str | None:
        return self._writer.fault

    def write(self, line: str) -> None:
        self._writer.run(partial(self._append, f"{line}\n".encode()))

    def close(self) -> None:
        self._writer.run(self._close_file)
        self._writer.close()

    def _append(self, line: bytes) -> None:
        if self._live and self._file and self._size > _LARGEST_BYTES and self._path.is_file():
            self._close_file()
            self._path.replace(f"{self._path}.1")
        if not self._file:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._file, self._size = FileIO(self._path, "w"), 0
        try:
            written = self._file.write(line)
        except BrokenPipeError:
            self._close_file()  # So that the next reader is waited for.
            raise
        if written < len(line):  # The disk is full: leave no half line.
            self._file.truncate(self._file.seek(self._size))
            raise OSError(errno.ENOSPC, "the disk is full")
        self._size += len(line)

    def _close_file(self) -> None:
        if self._file:
            self._file.close()
            self._file = None
