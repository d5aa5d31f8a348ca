"""Tell systemd that the service is ready, and that it still hears."""

import math
import os
import socket
import time
from contextlib import suppress

_PINGS = (
    8  # In each of the watchdog's periods. Fewer cost less, and let it fire after less silence.
)


class Notifier:
    """Does nothing outside a unit of `Type=notify`."""

    def __init__(self) -> None:
        address = os.environ.get("NOTIFY_SOCKET", "")
        self._address = "\0" + address[1:] if address.startswith("@") else address
        self.is_listening = bool(address)
        self._interval_s = int(os.environ.get("WATCHDOG_USEC") or 8e6) / 1e6 / _PINGS
        self._fed_at, self._described = -math.inf, ""

    def describe(self, text: str) -> None:
        """The line that `systemctl status` shows. The first one also says that we are ready."""
        if text != self._described:
            if not self._described:
                self._send("READY=1")
            self._described = text
            self._send(f"STATUS={' '.join(text.split())}")

    def feed_watchdog(self) -> None:
        if self.is_listening and time.monotonic() - self._fed_at >= self._interval_s:
            self._fed_at = time.monotonic()
            self._send("WATCHDOG=1")

    def stopping(self) -> None:
        self._send("STOPPING=1")

    def _send(self, line: str) -> None:
        if self.is_listening:
            with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender:
                sender.sendto(line.encode(errors="replace"), socket.MSG_DONTWAIT, self._address)
