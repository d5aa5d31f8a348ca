"""A device's page in headless browsers, against real runs of edge-run."""

import json
import math
import shutil
import signal
from urllib.parse import urlsplit

import numpy as np
import pytest
import soundfile

from edge.demo import sounds
from edge.inference.bundle import load_bundle
from tests.support.browser import until
from tests.support.events import DRY, SQUARE
from tests.support.view import viewing
from tools.scenes import Source, render

HOSTILE = "<img src=x onerror=window.hacked=1>" + "W" * 25
LINE = [[0, y, 0] for y in (-0.06, -0.02, 0.02, 0.06)]


def scene(folder, positions, source, dead=None):
    """Arguments for edge-run. The last second repeats, so that a slow browser has time."""
    audio = render(positions, [source], 6, DRY)
    audio = np.vstack([audio, *[audio[-16000:]] * 60])
    if dead is not None:
        audio[:, dead] = 0
    soundfile.write(folder / "scene.wav", audio, 16000)
    (folder / "array.toml").write_text(f"positions_m = {np.asarray(positions).tolist()}")
    return folder / "scene.wav", "--array", folder / "array.toml"


def hostile_bundle(folder):
    shutil.copytree(load_bundle(None).folder, folder)
    manifest = json.loads((folder / "model.json").read_text())
    manifest["classes"] = [f"{HOSTILE}{name}" for name in manifest["classes"]]
    manifest["thresholds"] = {name: float("siren" not in name) for name in manifest["classes"]}
    (folder / "model.json").write_text(json.dumps(manifest))
    return folder


def end_of_sound(process, onset_s):
    ends = (each for each in map(json.loads, process.stdout) if each["phase"] == "end")
    return next(each for each in ends if abs(each["onset"] - onset_s) < 0.2)


def bearing_on_screen_deg(browser, selector):
    """Counter-clockwise from the top of the compass, as a person sees it."""
    mark, face = (browser.boxes(f"#compass {each}")[-1] for each in (selector, "circle.rule"))
    x = mark["left"] + mark["right"] - face["left"] - face["right"]
    y = mark["top"] + mark["bottom"] - face["top"] - face["bottom"]
    return math.degrees(math.atan2(-x, -y))


def test_a_phone_that_joins_late_shows_the_run_with_names_as_text(browser, tmp_path):
    siren = Source(sounds.siren(np.random.default_rng(0), 2), 0.5, 20, 30, speed_deg_s=25)
    arguments = scene(tmp_path, SQUARE, siren, dead=2)
    model = hostile_bundle(tmp_path / "bundle")
    with viewing(*arguments, "--model", model, "--name", HOSTILE) as (process, url):
        event = end_of_sound(process, siren.onset_s)
        browser.open(url)
        until(lambda: browser.all("#microphones li"))
        process.send_signal(signal.SIGTERM)
        until(lambda: browser.all("#link") == ["Run ended"])
        assert process.wait() == 0
    label, _, _, _, azimuth, elevation = browser.all("#events tr:first-child td")
    assert label == event["label"]
    assert label.startswith(HOSTILE)
    assert float(azimuth[:-1]) == pytest.approx(event["azimuth"], abs=0.5)
    assert float(elevation[:-1]) == pytest.approx(event["elevation"], abs=0.5)
    assert bearing_on_screen_deg(browser, ".bearing") == pytest.approx(event["azimuth"], abs=1)
    assert browser.all("#compass polyline", "points.length")[-1] > 5
    assert browser.all("#elevation .source circle", "cy.baseVal.value")[-1] < 0
    assert len(browser.all("#timeline rect")) == len(browser.all("#events tr"))
    assert browser.all("#microphones .state") == ["ok", "ok", "dead", "ok"]
    assert "channel 2" in browser.all("#fault")[0]
    assert "flat array" in browser.all("#limits")[0]
    assert " ms" in browser.all("#latency")[0]

    assert browser.all("#device") == [HOSTILE]
    assert not browser.all("img")
    assert not browser.evaluate("window.hacked")
    assert browser.evaluate("document.documentElement.scrollWidth") <= 390
    assert not browser.errors
    asked = browser.requested
    assert len(asked) > 3
    assert all(each.startswith((url, "data:")) for each in asked)


def test_the_page_finds_the_next_run_and_shows_what_each_array_can_tell(browser, tmp_path):
    phone = Source(sounds.phone(np.random.default_rng(0), 6), 0.3, 130, 0)
    with viewing(*scene(tmp_path, LINE, phone)) as (process, url):
        browser.open(url, width=1000)
        until(lambda: browser.all("#compass .mirror"))
        process.kill()
        until(lambda: browser.all("#link") == ["Reconnecting"])
    assert bearing_on_screen_deg(browser, ".bearing") == pytest.approx(50, abs=5)
    assert bearing_on_screen_deg(browser, ".mirror") == pytest.approx(130, abs=5)
    assert not browser.all("#elevation .source")

    absent, port = ("alsa:hw:9", "--array", "respeaker-usb"), urlsplit(url).port
    with viewing(*absent, "--name", "barn", port=port):
        until(lambda: "hw:9" in browser.all("#fault")[0])
        assert browser.all("#device, #link") == ["barn", "Waiting for audio"]
        assert not browser.all("#events tr, #microphones li, #compass .source")

    with viewing(*scene(tmp_path, [[0, 0, 0]], phone), port=port):
        until(lambda: "One microphone" in browser.all("#limits")[0] and browser.all("#events tr"))
        assert set(browser.all("#events td:nth-child(n + 5)")) == {"\N{EN DASH}"}
        assert not browser.all("#compass .source")
        until(lambda: browser.all("#link") == ["Live"])
    assert not browser.errors
