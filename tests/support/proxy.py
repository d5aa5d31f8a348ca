"""A loopback proxy in front of a broker, which misbehaves as links and other brokers do."""

import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress

_CONNECT, _PUBLISH, _PUBACK = 1, 3, 4


class Proxy:
    """Set its attributes at any time."""

    def __init__(self, broker_port: int) -> None:
        self.cuts = 0  # So many more connections end before CONNACK.
        self.is_shut = self.hangs_up_on_5 = False
        self.hangs_up_on: bytes | None = None  # A PUBLISH that holds this.
        self.withheld_receipts = 0  # So many more PUBACKs for events are swallowed.
        self.events_passed = 0
        self._broker_port = broker_port
        self._sockets: set[socket.socket] = set()
        self._server = socket.create_server(("127.0.0.1", 0))
        self.url = f"mqtt://127.0.0.1:{self._server.getsockname()[1]}"
        threading.Thread(target=self._accept, daemon=True).start()

    def cut(self) -> None:
        """End the open connections."""
        _hang_up(*self._sockets.copy())

    def close(self) -> None:
        _hang_up(self._server)
        self._server.close()
        self.cut()

    def _accept(self) -> None:
        with suppress(OSError):
            while True:
                client, _ = self._server.accept()
                threading.Thread(target=self._serve, args=[client], daemon=True).start()

    def _serve(self, client: socket.socket) -> None:
        def from_client(kind: int, body: bytes) -> bool:
            if kind == _CONNECT:
                is_cut, self.cuts = bool(self.cuts), max(0, self.cuts - 1)
                if is_cut or self.is_shut or (self.hangs_up_on_5 and body[6] == 5):
                    raise ConnectionAbortedError
            elif kind == _PUBLISH:
                if self.hangs_up_on and self.hangs_up_on in body:
                    raise ConnectionAbortedError
                end = 2 + int.from_bytes(body[:2], "big")
                self.events_passed += body[:end].endswith(b"/events")
                if self.withheld_receipts and body[:end].endswith(b"/events"):
                    self.withheld_receipts -= 1
                    withheld.add(body[end : end + 2])
            return True

        def from_broker(kind: int, body: bytes) -> bool:
            return not (kind == _PUBACK and body[:2] in withheld)

        withheld: set[bytes] = set()
        address = "127.0.0.1", self._broker_port
        with client, suppress(OSError), socket.create_connection(address) as broker:
            self._sockets.add(client)
            back = threading.Thread(target=_relay, args=[broker, client, from_broker], daemon=True)
            back.start()
            _relay(client, broker, from_client)
            back.join()
            self._sockets.discard(client)


def _relay(
    source: socket.socket, sink: socket.socket, passes: Callable[[int, bytes], bool]
) -> None:
    with suppress(OSError):
        sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for header, body in _packets(source):
            if passes(header[0] >> 4, body):
                sink.sendall(header + body)
    _hang_up(source, sink)


def _packets(source: socket.socket) -> Iterator[tuple[bytes, bytes]]:
    with source.makefile("rb") as stream:
        while len(header := stream.read(2)) == 2:
            while header[-1] & 0x80:
                header += stream.read(1) or b"\0"
            size = sum((byte & 0x7F) << 7 * place for place, byte in enumerate(header[1:]))
            yield header, stream.read(size)


def _hang_up(*sockets: socket.socket) -> None:
    for each in sockets:
        with suppress(OSError):
            each.shutdown(socket.SHUT_RDWR)
