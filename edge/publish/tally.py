"""An outbox's counts, in a file beside it, from which to tell what damage has cost."""

import struct
from contextlib import suppress
from pathlib import Path

_FORMAT_VERSION = 1
_LAYOUT = struct.Struct("<3Q")  # The version, the messages that wait, and those dropped.


class Tally:
    """Without a readable file both counts are 0."""

    def __init__(self, outbox: Path | None) -> None:
        self._path = outbox and Path(f"{outbox}-tally")
        self.waiting = self.dropped = 0
        with suppress(OSError, struct.error):
            version, *counts = _LAYOUT.unpack(self._path.read_bytes() if self._path else b"")
            if version == _FORMAT_VERSION:
                self.waiting, self.dropped = counts

    def note(self, waiting: int, dropped: int) -> None:
        if self._path and (waiting, dropped) != (self.waiting, self.dropped):
            self.waiting, self.dropped = waiting, dropped
            # Written in place, which a full disk allows.
            with suppress(OSError), self._path.open("r+b" if self._path.exists() else "wb") as file:
                file.write(_LAYOUT.pack(_FORMAT_VERSION, waiting, dropped))
                file.truncate()

    def discard(self) -> None:
        if self._path:
            self._path.unlink(missing_ok=True)
