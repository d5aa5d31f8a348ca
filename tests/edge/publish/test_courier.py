"""Delivery of made-up messages to a real mosquitto."""

import json
import signal
import socket
import threading
import time
from contextlib import ExitStack, closing
from unittest import mock

import pytest

from edge.publish import courier, home_assistant, sender, writer
from edge.publish.broker import load_broker
from edge.publish.connection import connect
from edge.publish.outbox import Outbox
from edge.service.status import Status
from firmware_config.errors import EdgeError
from firmware_config.settings import load_settings
from tests.support.broker import parsed, wait_until, without_repeats


def made_up(count, start=0, phase="start"):
    return [
        {"id": f"r-{seq}", "seq": seq, "phase": phase, "label": "unknown"}
        for seq in range(start, start + count)
    ]


@pytest.fixture
def deliver(broker):
    with ExitStack() as stack:

        def start(messages, live=True, show=lambda _: None, **options):
            defaults = {"mqtt": broker.url, "name": "gate", "home_assistant": False}
            settings = load_settings(**defaults | options)
            run = courier.Courier(settings, Status(settings), show, live)
            for message in messages:
                run.send(message)
            return stack.enter_context(closing(run))

        yield start


def test_a_message_is_stored_before_it_is_shown(deliver, tmp_path):
    def show(message):
        log = (tmp_path / "state/edge-seld/outbox/gate.1.sqlite3-wal").read_bytes()
        stored.append(json.dumps(message).encode() in log)

    stored = []
    deliver(made_up(30), show=show).close()
    assert stored == [True] * 30


def test_what_a_stalled_broker_never_answered_crosses_its_restart_in_order(broker, deliver):
    broker.start()
    events = broker.subscribe("edge/gate/events")
    run = deliver(made_up(30))
    wait_until(lambda: len(events) == 30)
    broker.send_signal(signal.SIGSTOP)
    for message in made_up(300, start=30):
        run.send(message)
    broker.stop()
    broker.start()
    run.finish(stopped=False)
    wait_until(lambda: without_repeats(events) == made_up(330))


def test_a_stuck_disk_keeps_nobody_waiting_and_its_drops_are_counted(broker, deliver, monkeypatch):
    monkeypatch.setattr(writer, "MOST_UNWRITTEN", 10)
    monkeypatch.setattr(writer, "_STUCK_S", 0)
    freed, add = threading.Event(), Outbox.add
    monkeypatch.setattr(Outbox, "add", lambda *args: freed.wait(20) and add(*args))
    broker.start()
    events, statuses = broker.subscribe("edge/gate/events"), broker.subscribe("edge/gate/status")
    updates, ends = made_up(15, phase="update"), made_up(5, start=15, phase="end")
    run = deliver(updates + ends)
    wait_until(lambda: ("degraded", 5) in [(s["state"], s["dropped"]) for s in parsed(statuses)])
    freed.set()
    run.finish(stopped=False)
    wait_until(lambda: parsed(events) == updates[:10] + ends)


def test_a_backlog_gives_way_to_capture_but_keeps_moving(broker, deliver, monkeypatch):
    monkeypatch.setattr(Status, "is_behind", lambda _: True)
    deliver(made_up(100)).close()
    broker.start()
    events, began_s = broker.subscribe("edge/gate/events"), time.monotonic()
    deliver([])
    wait_until(lambda: len(events) == 100)
    assert time.monotonic() - began_s >= 3 * sender.REST_S


def test_an_access_list_is_reported_and_loses_nothing(broker, deliver, tmp_path, monkeypatch):
    monkeypatch.setattr(sender, "_RETRY_S", 0.1)
    rules = tmp_path / "rules"
    rules.write_text("topic read edge/#\ntopic write edge/gate/status\n")
    broker.start(f"allow_anonymous true\nacl_file {rules}")
    events, statuses = broker.subscribe("edge/gate/events"), broker.subscribe("edge/gate/status")
    deliver(made_up(20))
    wait_until(lambda: any("access list" in str(each["faults"]) for each in parsed(statuses)))
    assert not events
    rules.write_text("topic readwrite edge/#\n")
    broker.send_signal(signal.SIGHUP)
    wait_until(lambda: without_repeats(events) == made_up(20))


def test_a_file_run_says_what_waits_and_a_renamed_device_sends_it(broker, deliver, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(EdgeError, match="8 messages wait"):
        patch.setattr(courier, "PATIENCE_S", 0.1)
        deliver(made_up(8), live=False).finish(stopped=False)
    broker.start()
    events = broker.subscribe("edge/gate/events")
    deliver([], live=False, name="door").finish(stopped=False)
    wait_until(lambda: parsed(events) == made_up(8))


def test_what_neither_disk_nor_broker_took_is_an_error(deliver, tmp_path):
    (tmp_path / "state").touch()
    with pytest.raises(EdgeError, match="3 messages are lost"):
        deliver(made_up(3)).finish(stopped=True)


def test_a_file_run_does_not_report_a_running_device_offline(broker, deliver):
    broker.start()
    heard = broker.subscribe("edge/gate/+")
    device = deliver([])
    wait_until(lambda: len(heard) >= 2)
    deliver(made_up(1), live=False).finish(stopped=False)
    device.send(made_up(1)[0])
    wait_until(lambda: sum(each.topic.endswith("events") for each in heard) == 2)
    assert [each.payload for each in heard if each.topic.endswith("availability")] == [b"online"]


def test_home_assistant_hears_of_a_long_sound_before_its_end_and_only_then(
    broker, deliver, monkeypatch
):
    monkeypatch.setattr(home_assistant, "_LASTING_S", 0)
    broker.start()
    sounds = broker.subscribe("edge/gate/sound")
    siren = dict.fromkeys(["azimuth", "elevation", "confidence", "level_db", "time"])
    siren |= {"id": "r-1", "phase": "start", "label": "siren"}
    run = deliver([siren], home_assistant=True)
    wait_until(lambda: sounds)
    run.send(siren | {"phase": "end"})
    run.send(siren | {"phase": "end", "id": "r-2"})
    run.finish(stopped=False)
    wait_until(lambda: parsed(sounds)[-1]["id"] == "r-2")
    assert [each["id"] for each in parsed(sounds)] == ["r-1", "r-2"]


def test_a_device_that_stops_while_the_broker_stalls_ends_up_offline(broker, deliver):
    broker.start()
    availability, run = broker.subscribe("edge/gate/availability"), deliver([])
    wait_until(lambda: availability)
    broker.send_signal(signal.SIGSTOP)
    for message in made_up(50):
        run.send(message)
    run.finish(stopped=True)
    broker.send_signal(signal.SIGCONT)
    wait_until(lambda: availability[-1].payload == b"offline")


def test_a_failing_observer_ends_the_run(deliver):
    def show(_):
        raise BrokenPipeError

    with pytest.raises(BrokenPipeError):
        deliver(made_up(1), show=show).finish(stopped=True)


@pytest.mark.parametrize("refusal", [1, 2, 0x84])  # Only the first is as MQTT 3.1.1 has it.
def test_a_broker_that_knows_only_mqtt_3_is_spoken_to_in_that(refusal):
    def answer():
        for code in (refusal, 0):
            with server.accept()[0] as client:
                versions.append(client.recv(99)[8])
                client.sendall(bytes([0x20, 2, 0, code]))

    versions = []
    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=answer, daemon=True).start()
        url = f"mqtt://127.0.0.1:{server.getsockname()[1]}"
        connect(load_broker(load_settings(mqtt=url))).close()
    assert versions == [5, 4]


def test_a_broker_that_hangs_up_on_discovery_still_gets_the_events(broker, deliver, caplog):
    broker.start("allow_anonymous true\nmax_packet_size 2000")
    events = broker.subscribe("edge/gate/events")
    with mock.patch(
        "edge.publish.presence.discovery", return_value={"homeassistant/x": "x" * 3000}
    ):
        deliver(made_up(5), home_assistant=True).finish(stopped=False)
    wait_until(lambda: without_repeats(events) == made_up(5))
    assert "home_assistant = false" in caplog.text
