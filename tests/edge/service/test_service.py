"""What edge-run tells systemd and the broker about its card."""

import fcntl
import os
import select
import subprocess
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
from tests.support.commands import assert_refused, command_line, run, start
from tests.support.events import one_burst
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


def test_a_card_that_gives_only_zeros_is_no_audio(card, square_file, systemd):
    env = card(np.zeros((160000, 4))) | systemd.env
    with start("edge-run", "alsa:mic", "--array", square_file, env=env) as process:
        try:
            wait_until(lambda: "no_audio" in systemd.status and "only zeros" in systemd.status)
        finally:
            process.terminate()


def test_blocked_stdout_and_stderr_stop_neither_mqtt_nor_a_signal(broker, card, square_file):
    broker.start()
    events, (reader, writer) = broker.subscribe("edge/+/events"), os.pipe()
    command = command_line("edge-run", "alsa:mic", "--array", square_file, "--mqtt", broker.url)
    env = os.environ | card(one_burst(duration_s=3, onset_s=1.5))
    size = fcntl.fcntl(writer, fcntl.F_SETPIPE_SZ, 4096)
    with subprocess.Popen(command, stdout=writer, stderr=writer, env=env) as process:
        try:
            wait_until(lambda: select.select([reader], [], [], 0)[0] and events)
            assert not select.select([], [writer], [], 0)[1]  # Its one page is taken by the log.
            process.terminate()
            assert process.wait(timeout=20) == 0
        finally:
            process.kill()
    assert b'"phase"' not in os.read(reader, size)
    wait_until(lambda: parsed(events)[-1]["phase"] == "end")


def test_a_read_that_never_returns_shows_in_the_status_but_a_slow_exit_does_not(monkeypatch):
    settings = load_settings()
    with Service(settings) as service, service.open(demo_s=1) as (source, listener):
        source.live, notes = True, status.Status(settings, service.bundle.manifest)
        notes.opened(source, listener)
        notes.heard(Chunk(np.empty((0, 4)), lost_before=8000))
        assert (notes.report()["state"], notes.details()["lost_s"]) == ("listening", 0.5)
        monkeypatch.setattr(status, "_STUCK_S", 0)
        assert notes.report()["state"] == "no_audio"
        notes.ended()
        assert notes.report()["state"] == "listening"
