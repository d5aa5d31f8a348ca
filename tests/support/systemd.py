"""The socket on which systemd hears from a service."""

import secrets
import socket
import threading
import time


class NotifySocket:
    """`heard` fills with each line and its monotonic time."""

    def __init__(self) -> None:
        name = f"edge-seld-{secrets.token_hex(8)}"
        self.env = {"NOTIFY_SOCKET": f"@{name}", "WATCHDOG_USEC": "400000"}
        self.heard: list[tuple[float, str]] = []
        self._socket = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self._socket.bind(f"\0{name}")
        threading.Thread(target=self._listen, daemon=True).start()

    @property
    def status(self) -> str:
        return next((line for _, line in self.heard[::-1] if line.startswith("STATUS=")), "")

    def times(self, start: str, after_s: float = 0) -> list[float]:
        """When the lines came that begin with `start`."""
        return [at_s for at_s, line in self.heard if line.startswith(start) and at_s > after_s]

    def close(self) -> None:
        self._socket.shutdown(socket.SHUT_RDWR)

    def _listen(self) -> None:
        with self._socket:
            while line := self._socket.recv(4096):
                self.heard.append((time.monotonic(), line.decode()))
