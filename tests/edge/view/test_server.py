import json
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, closing, suppress
from http.client import HTTPConnection
from itertools import islice
from urllib.parse import urlsplit

import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from edge import Listener
from edge.audio.file import FileSource
from edge.view import server as server_module
from edge.view.address import parse_address
from edge.view.server import MOST_PAGES, ViewServer
from edge.view.state import ViewState
from firmware_config.errors import EdgeError
from firmware_config.settings import default_name
from tests.support.browser import until
from tests.support.commands import assert_refused, messages_of, run
from tests.support.events import one_burst, without_identity
from tests.support.view import viewing


@pytest.fixture
def server():
    with closing(ViewServer(0, ViewState("gate"))) as server:
        yield server


@pytest.fixture
def state(server, burst_file, square_file):
    with FileSource(burst_file) as source, Listener(square_file) as listener:
        server.state.opened(source, listener)
        yield server.state


def get(server, path, method="GET", **headers):
    with closing(HTTPConnection(urlsplit(server.url).netloc, timeout=30)) as connection:
        connection.request(method, path, headers=headers)
        return connection.getresponse()


def news_socket(url, **options):
    return connect(f"ws://{urlsplit(url).netloc}/news", proxy=None, max_size=None, **options)


def message(number, phase="end", label="dog"):
    return {"id": str(number), "phase": phase, "label": label, "azimuth": 1, "elevation": None}


@pytest.mark.parametrize(
    ("view", "address"),
    [
        (8080, ("127.0.0.1", 8080)),
        ("8080", ("127.0.0.1", 8080)),
        ("0.0.0.0:80", ("0.0.0.0", 80)),
        ("Gate.local:80", ("gate.local", 80)),
        ("[::1]:80", ("::1", 80)),
    ],
)
def test_only_a_named_host_leaves_loopback(view, address):
    assert parse_address(view) == address


@pytest.mark.parametrize("view", [":8080", "", "gate", 65536, -1, "http://gate:80", "80 80"])
def test_a_bad_address_is_refused(view):
    with pytest.raises(EdgeError, match="HOST:PORT"):
        parse_address(view)


def test_a_port_in_use_gets_one_message(server):
    port = urlsplit(server.url).port
    assert_refused(run("edge-run", "--demo", "--view", port), port, "in use")


def test_only_the_page_is_served(server):
    assert "default-src 'none'" in get(server, "/?from=bookmark").headers["Content-Security-Policy"]
    assert get(server, "/../server.py").status == 404
    with suppress(ConnectionError):  # Older releases of websockets just hang up.
        assert get(server, "/", "POST").status == 405


def test_a_name_that_another_site_could_own_is_refused(server):
    for host in ("localhost:9", "192.168.1.9:8080", "[::1]", f"{default_name()}.local:8080"):
        assert get(server, "/", Host=host).status == 200
    for host in ("rebound.example", "127.0.0.1.example", f"{default_name()}.example", ""):
        assert get(server, "/", Host=host).status == 403
        assert get(server, "/news", Host=host, Origin=f"http://{host}").status == 403


def test_another_sites_page_cannot_read_the_news(server):
    for origin in ("https://other.example", "null", "http://127.0.0.1:1"):
        with pytest.raises(InvalidStatus, match="403"):
            news_socket(server.url, origin=origin)
    with news_socket(server.url, origin=server.url) as page:
        assert json.loads(page.recv(30))["about"]["device"] == "gate"


def test_a_page_may_ping_but_is_dropped_for_anything_longer(server):
    with news_socket(server.url) as page:
        assert page.ping().wait(10)
        page.send("stop" * 40)
        with pytest.raises(ConnectionClosed):
            until(lambda: not page.recv(30))


def test_pages_are_limited(server):
    with ExitStack() as stack:
        for _ in range(MOST_PAGES):
            stack.enter_context(news_socket(server.url))
        until(lambda: server.state.pages == MOST_PAGES)
        assert get(server, "/news").status == 503
    until(lambda: not server.state.pages)


def test_history_is_bounded_and_keeps_what_still_sounds(state):
    state.send(message("long", "start"))
    for number in range(1000):
        state.send(message(number))
    revision, news = state.news_since(0)
    assert [each["id"] for each in news["events"]] == ["long", *map(str, range(801, 1000))]
    for _ in range(1000):
        state.send(message("long", "update"))
    [changed] = state.news_since(revision)[1]["events"]
    assert 10 < len(changed["trail"]) < 100


def test_a_page_that_stops_reading_is_dropped_and_holds_nobody_up(server, state, monkeypatch):
    monkeypatch.setattr(server_module, "_STALLED_S", 0.5)
    address = urlsplit(server.url)
    with socket.create_connection((address.hostname, address.port)) as stalled:
        stalled.sendall(
            b"GET /news HTTP/1.1\r\nHost: localhost\r\nUpgrade: websocket\r\n"
            b"Connection: Upgrade\r\nSec-WebSocket-Version: 13\r\n"
            b"Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\r\n"
        )
        until(lambda: state.pages)
        until(lambda: state.send(message(0, label="x" * 2_000_000)) or not state.pages)
        state.send(message(0))
        with news_socket(server.url) as page:
            assert json.loads(page.recv(30))["events"][0]["label"] == "dog"


def test_a_file_plays_at_live_pace_with_the_same_events(burst_file, square_file):
    arguments = burst_file, "--array", square_file
    began = time.monotonic()
    paced = messages_of(run("edge-run", *arguments, "--view", 0))
    assert time.monotonic() - began > 3
    assert without_identity(paced) == without_identity(messages_of(run("edge-run", *arguments)))


def test_the_demo_is_shown_as_it_plays():
    with viewing("--demo") as (_, url), news_socket(url) as page:
        news = next(each for each in map(json.loads, page) if each.get("events"))
    assert news["events"][0]["azimuth"] == pytest.approx(40, abs=5)


def test_a_lost_card_is_shown(card, square_file, tmp_path):
    environment = card(one_burst())
    with (
        viewing("alsa:mic", "--array", square_file, env=environment) as (_, url),
        news_socket(url) as page,
    ):
        news = map(json.loads, page)
        assert next(each for each in news if each.get("latency_ms"))["fault"] is None
        (tmp_path / "unplugged").touch()
        lost = next(each for each in islice(news, 300) if each["fault"])
    assert "mic" in lost["fault"]
    assert {each["state"] for each in lost["microphones"]} == {"no audio"}


def test_the_view_is_not_even_imported_when_off():
    program = "import sys; sys.modules.update(dict.fromkeys(['websockets', 'edge.view']))\n"
    program += "from edge.commands.run import main; main()"
    result = subprocess.run([sys.executable, "-c", program, "--demo"], capture_output=True)
    assert messages_of(result)
