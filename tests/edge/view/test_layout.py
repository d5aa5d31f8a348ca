"""Both pages as a reader sees them, on made-up news."""

import json
from contextlib import closing
from itertools import combinations
from types import SimpleNamespace

import numpy as np
import pytest

from edge import Listener
from edge.audio.source import Chunk
from edge.hub.hub import Hub
from edge.hub.store import Store
from edge.hub.view_state import SiteState
from edge.view.server import ViewServer
from edge.view.state import ViewState
from tests.support.browser import until
from tests.support.events import array_of
from tests.support.site import PLACES_M, sound, status

UPRIGHT = [[0, y, z] for y in (-0.03, 0.03) for z in (-0.03, 0.03)]
LABELS = ("smoke_alarm", "glass_break", "speech", "WWWWWWWWWWWWWWWWWWWWWWWWWWWW", "dog")


class Run:
    def __init__(self, listener):
        self.server, self._listener = ViewServer(0, ViewState("gate")), listener
        self.state = self.server.state

    def open(self, name):
        self._listener.reset()
        self.state.opened(SimpleNamespace(name=name, rate_hz=16000, fault=None), self._listener)

    def hear(self, seconds, level=0.001):
        samples = (
            np.random.default_rng(0).normal(0, level, (round(16000 * seconds), 1)).repeat(4, 1)
        )
        self._listener.process(samples[-8000:])
        self.state.heard(Chunk(samples))

    def send(self, onset, label="dog", azimuth=40, length_s=0.5, **fields):
        ended = {"phase": "end", "offset": onset + length_s} if length_s else {}
        message = {"id": f"{label}{onset}", "phase": "update", "label": label, "confidence": 0.9}
        times = {"onset": onset, "offset": None, "t": onset, "time": "2027-01-02T09:14:03.416Z"}
        angles = {"azimuth": azimuth, "elevation": azimuth and 10, "bearing": None}
        self.state.send(message | times | angles | {"ambiguity": "none"} | ended | fields)


@pytest.fixture
def run():
    with Listener(array_of(UPRIGHT)) as listener, closing((run := Run(listener)).server):
        run.open("first.wav")
        yield run


def assert_apart(browser, selector):
    boxes = [box for box in browser.boxes(selector) if box["width"]]
    assert len(boxes) > 1
    for one, other in combinations(boxes, 2):
        across = min(one["right"], other["right"]) - max(one["left"], other["left"])
        down = min(one["bottom"], other["bottom"]) - max(one["top"], other["top"])
        assert min(across, down) < 2.5, (selector, one, other)


def assert_wraps(browser, rows):
    for width in (195, 320, 390):
        browser.resize(width, 664)
        until(lambda width=width: browser.evaluate("innerWidth") == width)
        assert browser.evaluate("document.documentElement.scrollWidth") <= width
        assert min(box["width"] for box in browser.boxes(f"{rows} .name")) > 60
        for selector in (f"{rows} td", ".scrolls"):
            assert browser.all(selector, "scrollWidth") == browser.all(selector, "clientWidth")


def test_a_crowded_page_stays_readable_when_narrow_and_after_its_run(browser, run):
    browser.open(run.server.url)
    for number in range(20):
        run.send(0.6 * number, LABELS[number % 5])
    for label in LABELS[:3]:
        run.send(30, label, length_s=None)
    run.send(31, "siren", azimuth=None, length_s=None)
    run.hear(33)
    until(lambda: len(browser.all("#sounding .name")) == 4 and browser.all("#clock") == ["0:33"])
    assert "no direction" in browser.all("#sounding li")[-1]
    assert browser.all("#compass .source text") == list(LABELS[:3])[::-1]
    for selector in ("#timeline .source text", "#compass .source text", ".microphone circle"):
        assert_apart(browser, selector)
    assert all(time.endswith(":03") for time in browser.all("#events time"))
    assert_wraps(browser, "#events")
    browser.resize(1200, 664)
    until(lambda: max(box["right"] for box in browser.boxes("#timeline rect")) > 1000)


def test_a_clap_is_held_on_a_phones_first_screen(browser, run):
    browser.open(run.server.url)
    until(lambda: run.hear(0.5, level=0.1) or "-20" in browser.all("#microphones .peak"))
    until(lambda: run.hear(0.01, level=0.001) or "-60" in browser.all("#microphones .level"))
    assert set(browser.all("#microphones .peak")) == {"-20"}
    assert max(box["bottom"] for box in browser.boxes("#microphones, #compass")) < 664


def test_a_folders_events_stay_and_so_do_the_rows_that_are_being_read(browser, run):
    for number in range(30):
        run.send(number, file="first.wav")
    run.hear(30)
    browser.open(run.server.url)
    until(lambda: len(browser.all("#events tr")) == 30)
    browser.evaluate("document.querySelector('.scrolls').scrollTop = 300")
    [before] = browser.boxes("[data-id=dog20]")
    run.open("second.wav")
    run.send(1, "siren", file="second.wav")
    until(lambda: len(browser.all("#events tr")) == 31)
    assert browser.all("#events small")[:2] == ["second.wav", "first.wav"]
    assert browser.boxes("[data-id=dog20]")[0]["top"] == pytest.approx(before["top"], abs=1)
    assert not browser.errors


def test_the_hubs_page_shows_the_site_from_above(browser):
    hub, site, label = Hub(Store(), 0), SiteState("yard"), "<img src=x>"
    statuses = {name: status(place_m) for name, place_m in PLACES_M.items()}
    for name, fields in (statuses | {"new": {"state": "listening"}}).items():
        hub.receive(f"edge/{name}/status", json.dumps(fields).encode(), 0)
    for message in sound((50, 40), label=label) + sound((120, 90), 9):
        hub.receive(f"edge/{message['device']}/events", json.dumps(message).encode(), 0)
    hub.receive("edge/mast/availability", b"offline", 0)
    site.show(hub, hub.step(1), ())
    with closing(ViewServer(0, site, "site.html", site.downloads)) as server:
        browser.open(server.url, width=1000)
        until(lambda: browser.all("#positions .name") == ["gunshot", label])
        assert browser.all("#devices .bad .name") == ["mast", "new"]
        browser.evaluate("document.querySelectorAll('#positions button')[1].click()")
        until(lambda: len(browser.all("#map .radius")) == 1)
    barn, gate, _, source = (
        np.array([box["left"] + box["right"], box["top"] + box["bottom"]])
        for box in browser.boxes("#map .device, #map .radius")
    )
    assert (source - gate) / (barn - gate)[0] * 200 == pytest.approx([50, -40], abs=2)
    assert len(browser.all("#map .ray")) == 3
    assert_wraps(browser, "#positions")
    assert not browser.all("img")
    assert not browser.errors
    assert all(each.startswith((server.url, "data:")) for each in browser.requested)
