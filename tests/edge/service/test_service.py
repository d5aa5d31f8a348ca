"""What edge-run tells systemd and the broker about its card."""

import time
from contextlib import closing

import numpy as np
import pytest

from edge.audio.source import Chunk
from edge.service import status
from edge.service.clock import is_synchronised
from edge.service.service import Service
from firmware_config.settings import load_settings
from tests.support.broker import parsed, wait_until
from tests.support.commands import assert_refused, run, start
from tests.support.systemd import NotifySocket


@pytest.fixture
def systemd():
    with closing(NotifySocket()) as notify_socket:
        yield notify_socket


@pytest.fixture
def absent_card(card, tmp_path):
    (tmp_path / "unplugged").touch()
    return card(np.random.default_rng(0).normal(0, 0.001, (48000 * 10, 4)), rate_hz=48000)


def test_a_late_or_lost_card_is_reported_and_starves_the_watchdog(
    broker, absent_card, square_file, systemd, tmp_path
):
    def await_state(state):
        wait_until(lambda: statuses and parsed(statuses)[-1]["state"] == state)
        return parsed(statuses)[-1]

    broker.start()
    statuses = broker.subscribe("edge/+/status")
    arguments = ["alsa:mic", "--array", square_file, "--mqtt", broker.url]
    with start("edge-run", *arguments, env=absent_card | systemd.env) as process:
        try:
            assert "cannot be opened" in await_state("no_audio")["faults"][0]
            wait_until(lambda: systemd.times("READY=1") and systemd.times("STATUS=no_audio"))
            assert not systemd.times("WATCHDOG=1")

            (tmp_path / "unplugged").unlink()
            wait_until(lambda: len(systemd.times("WATCHDOG=1")) > 2)
            assert await_state("listening")["backend"]

            (tmp_path / "unplugged").touch()
            lost = await_state("no_audio")
            lost_at_s = time.monotonic()
            assert "lost" in lost["faults"][0]
            assert 0 <= lost["latency_ms"]["median"] <= lost["latency_ms"]["worst"]
            assert lost["clock_synchronised"] == is_synchronised()
            time.sleep(0.5)
            assert not systemd.times("WATCHDOG=1", after_s=lost_at_s)
        finally:
            process.terminate()
    assert process.returncode == 0
    assert len(systemd.times("READY=1")) == 1
    wait_until(lambda: systemd.times("STOPPING=1"))


def test_waiting_for_a_card_ends_with_the_duration_or_a_signal(absent_card, square_file):
    arguments = ["edge-run", "alsa:mic", "--array", square_file]
    assert_refused(run(*arguments, "--duration", 0.3, env=absent_card), "arecord -L")
    with start(*arguments, env=absent_card) as process:
        assert any("Waiting for it" in line for line in process.stderr)
        process.terminate()
    assert process.returncode == 0


def test_a_read_that_never_returns_shows_in_the_status_but_a_slow_exit_does_not(monkeypatch):
    settings = load_settings()
    with Service(settings) as service, service.open(demo_s=1) as (source, listener):
        source.live, notes = True, status.Status(settings, service.bundle.manifest)
        notes.opened(source, listener)
        notes.heard(Chunk(np.empty((0, 4)), lost_before=8000))
        assert (notes.report()["state"], notes.report()["lost_s"]) == ("listening", 0.5)
        monkeypatch.setattr(status, "_STUCK_S", 0)
        assert notes.report()["state"] == "no_audio"
        notes.ended()
        assert notes.report()["state"] == "listening"
