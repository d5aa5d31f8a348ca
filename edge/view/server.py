"""Serve a page, and a WebSocket of its view state's news, from a thread of their own."""

import asyncio
import json
import logging
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from functools import partial
from http import HTTPStatus
from pathlib import Path
from typing import Any, Generic, Protocol, TypeVar

from websockets.asyncio.server import ServerConnection, serve
from websockets.exceptions import ConnectionClosed
from websockets.http11 import Request, Response

from edge.view.address import listen_on, names_this_machine, page_url, parse_address

MOST_PAGES = 16
_NEWS_PERIOD_S = 0.1
_STALLED_S = 10.0
_PARTING_S = 1.0
_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".csv": "text/csv",
    ".geojson": "application/geo+json",
}
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "connect-src 'self'; img-src data:; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}

# A browser's spare connection, or a port scan, is not worth a traceback in the device's log.
_library_log = logging.getLogger("websockets.view")
_library_log.addFilter(lambda record: record.msg != "opening handshake failed")


class News(Protocol):
    pages: int  # How many are open. The server counts them.

    def news_since(self, revision: int) -> tuple[int, dict[str, Any]]:
        """The present revision, and all that a page which has seen `revision` lacks."""


_State = TypeVar("_State", bound=News)


class ViewServer(Generic[_State]):
    def __init__(
        self,
        view: int | str,
        state: _State,
        page: str = "device.html",
        downloads: Mapping[str, Callable[[], str]] | None = None,
    ) -> None:
        """`downloads` make the text of further files, by path."""
        self.state = state
        self._host, port = parse_address(view)
        self._socket = listen_on(self._host, port)
        self.url = page_url(self._host, self._socket.getsockname()[1])
        self._visited = threading.Event()
        self._page = f"/{page}"
        self._files: dict[str, Callable[[], str]] = {
            f"/{path.name}": partial(path.read_text, encoding="utf-8")
            for path in Path(__file__).with_name("page").iterdir()
        }
        self._files.update(downloads or {})
        self._stop: Future[None] = Future()
        self._thread = threading.Thread(target=asyncio.run, args=[self._serve()], daemon=True)
        self._thread.start()

    def wait_for_a_page(self) -> None:
        self._visited.wait()

    def close(self) -> None:
        """Open pages get the last news, but one that has stalled does not hold up the exit."""
        self._stop.set_result(None)
        self._thread.join(_PARTING_S)

    async def _serve(self) -> None:
        server = await serve(
            self._send_news,
            sock=self._socket,
            process_request=self._answer,
            compression=None,
            max_size=125,  # A page sends nothing but pongs, which must fit.
            server_header=None,
            logger=_library_log,
        )
        await asyncio.wrap_future(self._stop)
        server.close(close_connections=False)
        await server.wait_closed()

    def _answer(self, connection: ServerConnection, request: Request) -> Response | None:
        """None lets the WebSocket open."""
        host, path = ",".join(request.headers.get_all("Host")), request.path.partition("?")[0]
        if not names_this_machine(host, self._host):
            advice = "Open this page by the machine's address, or start it with --view NAME:PORT.\n"
            return connection.respond(HTTPStatus.FORBIDDEN, advice)
        # Browsers let any site open a WebSocket to any other, and only say which site it was.
        if set(request.headers.get_all("Origin")) - {f"http://{host}", f"https://{host}"}:
            return connection.respond(HTTPStatus.FORBIDDEN, "Other sites may not read this.\n")
        if getattr(request, "method", "GET") != "GET":  # Older releases refuse these themselves.
            return connection.respond(HTTPStatus.METHOD_NOT_ALLOWED, "This is read-only.\n")
        if path == "/news":
            if self.state.pages < MOST_PAGES:
                return None
            return connection.respond(HTTPStatus.SERVICE_UNAVAILABLE, "Too many pages are open.\n")
        path = self._page if path in ("/", "/index.html") else path
        if not (read := self._files.get(path)):
            return connection.respond(HTTPStatus.NOT_FOUND, "Not found.\n")
        response = connection.respond(HTTPStatus.OK, read())
        del response.headers["Content-Type"]
        kind = _TYPES[Path(path).suffix]
        response.headers.update(_HEADERS | {"Content-Type": f"{kind};charset=utf-8"})
        return response

    async def _send_news(self, connection: ServerConnection) -> None:
        self.state.pages += 1
        self._visited.set()
        revision, last = 0, False
        try:
            while not last:
                last = self._stop.done()
                revision, news = self.state.news_since(revision)
                await asyncio.wait_for(connection.send(json.dumps(news)), _STALLED_S)
                await asyncio.sleep(_NEWS_PERIOD_S)
        except (ConnectionClosed, asyncio.TimeoutError):
            connection.transport.abort()
        finally:
            self.state.pages -= 1
