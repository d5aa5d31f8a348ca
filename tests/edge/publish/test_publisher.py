"""Delivery of made-up messages to a real mosquitto."""

import json
import signal
import socket
import threading
import time
from contextlib import ExitStack, closing

import pytest

from edge.publish import connection, home_assistant, presence, publisher
from edge.publish.broker import load_broker
from edge.publish.connection import connect
from edge.publish.home_assistant import DeviceEntities
from edge.publish.outbox_file import OutboxFile
from edge.publish.topics import DEVICE
from firmware_config.errors import EdgeError
from firmware_config.settings import load_settings
from tests.support.broker import parsed, wait_until, without_repeats
from tests.support.proxy import Proxy


def made_up(count, start=0, phase="start", label="unknown"):
    return [
        {"device": "gate", "id": f"r-{seq}", "seq": seq, "phase": phase, "label": label}
        for seq in range(start, start + count)
    ]


def never():
    return False


def always():
    return True


def report(faults):
    return {"state": "degraded" if faults else "listening", "faults": faults, "version": "1"}


def has_fault(statuses, words):
    return any(words in str(each["faults"]) for each in parsed(statuses))


@pytest.fixture(autouse=True)
def _quick(monkeypatch):
    monkeypatch.setattr(presence, "_LOOK_EVERY_S", 0.05)
    monkeypatch.setattr(presence, "_LONGEST_PAUSE_S", 0.25)


@pytest.fixture
def proxy(broker):
    with closing(Proxy(broker.port)) as between:
        yield between


@pytest.fixture
def deliver(broker):
    with ExitStack() as stack:

        def start(messages, report=report, more=None, **options):
            defaults = {"mqtt": broker.url, "name": "gate", "home_assistant": False}
            live = options.pop("live", True)
            settings = load_settings(**defaults | options)
            entities = (
                DeviceEntities(settings, ["siren", "dog"]) if settings.home_assistant else None
            )
            run = publisher.Publisher(
                settings, DEVICE, report, home_assistant=entities, live=live, **more or {}
            )
            for message in messages:
                run.send(message, spare=message["phase"] == "update")
            return stack.enter_context(closing(run))

        yield start


def test_a_message_is_stored_before_it_is_shown(deliver, tmp_path):
    def show(message):
        log = (tmp_path / "state/edge-seld/outbox/gate.1.sqlite3-wal").read_bytes()
        stored.append(json.dumps(message).encode() in log)

    stored = []
    deliver(made_up(30), more={"stored": show}).close()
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
    run.finish(never)
    wait_until(lambda: without_repeats(events) == made_up(330))


def test_a_stuck_disk_keeps_nobody_waiting_and_its_drops_are_counted(broker, deliver, monkeypatch):
    monkeypatch.setattr(publisher, "MOST_UNSTORED", 10)
    monkeypatch.setattr(publisher, "_STUCK_S", 0)
    freed, add = threading.Event(), OutboxFile.add
    monkeypatch.setattr(OutboxFile, "add", lambda *args: freed.wait(20) and add(*args))
    broker.start()
    events, statuses = broker.subscribe("edge/gate/events"), broker.subscribe("edge/gate/status")
    updates, ends = made_up(15, phase="update"), made_up(5, start=15, phase="end")
    run = deliver(updates + ends)
    wait_until(lambda: ("degraded", 5) in [(s["state"], s["dropped"]) for s in parsed(statuses)])
    freed.set()
    run.finish(never)
    wait_until(lambda: parsed(events) == updates[:10] + ends)


def test_a_backlog_gives_way_to_capture_but_keeps_moving(broker, deliver):
    deliver(made_up(100)).close()
    broker.start()
    events, began_s = broker.subscribe("edge/gate/events"), time.monotonic()
    deliver([], more={"give_way": always})
    wait_until(lambda: len(events) == 100)
    assert time.monotonic() - began_s >= 3 * publisher._REST_S


def test_an_access_list_is_reported_and_loses_nothing(broker, deliver, tmp_path, monkeypatch):
    monkeypatch.setattr(publisher, "_RETRY_S", 0.1)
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
        patch.setattr(publisher, "PATIENCE_S", 0.1)
        deliver(made_up(8), live=False).finish(never)
    broker.start()
    events = broker.subscribe("edge/gate/events")
    deliver([], live=False, name="door").finish(never)
    wait_until(lambda: parsed(events) == made_up(8))


def test_what_neither_disk_nor_broker_took_is_an_error(deliver, tmp_path):
    (tmp_path / "state").touch()
    with pytest.raises(EdgeError, match="3 messages are lost"):
        deliver(made_up(3)).finish(always)


def test_a_file_run_does_not_report_a_running_device_offline(broker, deliver, tmp_path):
    broker.start()
    heard = broker.subscribe("edge/gate/+")
    device = deliver([])
    wait_until(lambda: len(heard) >= 2)
    deliver(made_up(1), live=False, state_dir=tmp_path / "other").finish(never)
    device.send(made_up(1)[0])
    wait_until(lambda: sum(each.topic.endswith("events") for each in heard) == 2)
    assert [each.payload for each in heard if each.topic.endswith("availability")] == [b"online"]


@pytest.mark.parametrize("rights", ["readwrite", "write"])
def test_a_device_puts_right_the_goodbye_of_a_file_run_that_began_first(
    broker, deliver, tmp_path, monkeypatch, rights
):
    if rights == "write":
        monkeypatch.setattr(presence, "_REPEAT_EVERY_S", 0.2)
    (tmp_path / "rules").write_text(f"topic read #\nuser gate\ntopic {rights} edge/#\n")
    broker.start(f"allow_anonymous true\nacl_file {tmp_path / 'rules'}")
    url, heard = broker.url.replace("//", "//gate@"), broker.subscribe("edge/gate/availability")
    on_a_file = deliver([], live=False, state_dir=tmp_path / "other", mqtt=url)
    wait_until(lambda: heard)
    deliver([], mqtt=url)
    wait_until(lambda: len(heard) >= 2)
    on_a_file.finish(never)
    wait_until(lambda: b"offline online" in b" ".join(each.payload for each in heard))


def test_home_assistant_hears_once_of_each_named_sound_and_of_an_alarm_at_once(
    broker, deliver, monkeypatch
):
    broker.start()
    sounds = broker.subscribe("edge/gate/sound")
    [dog], [siren] = made_up(1, label="dog"), made_up(1, start=1, label="siren")
    run = deliver([dog, siren, *made_up(1, start=2, phase="end")], home_assistant=True)
    wait_until(lambda: sounds)
    monkeypatch.setattr(home_assistant, "_LASTING_S", 0)
    wait_until(lambda: len(sounds) == 2)
    for message in (dog, siren, dog | {"id": "r-3"}):
        run.send(message | {"phase": "end"})
    run.finish(never)
    wait_until(lambda: parsed(sounds)[-1]["id"] == "r-3")
    assert [each["id"] for each in parsed(sounds)] == ["r-1", "r-0", "r-3"]


def test_home_assistant_gets_the_chosen_classes_and_a_compass_bearing(broker, deliver):
    broker.start()
    sounds, configs = broker.subscribe("edge/gate/sound"), broker.subscribe("homeassistant/#")
    ends = made_up(1, phase="end", label="dog") + made_up(1, start=1, phase="end")
    messages = [each | {"bearing": 270.0} for each in ends]
    deliver(messages, home_assistant=True, classes=["siren", "unknown"], heading_deg=0).finish(
        never
    )
    wait_until(lambda: sounds and len(configs) == 4)
    assert [(each["event_type"], each["bearing"]) for each in parsed(sounds)] == [("unknown", 270)]
    by_name = {each["name"]: each for each in parsed(configs)}
    assert by_name["Sound"]["event_types"] == ["siren", "unknown"]
    assert "value_json.bearing" in by_name["Compass bearing"]["value_template"]


def test_a_device_that_stops_while_the_broker_stalls_ends_up_offline(broker, deliver):
    broker.start()
    availability, run = broker.subscribe("edge/gate/availability"), deliver([])
    wait_until(lambda: availability)
    broker.send_signal(signal.SIGSTOP)
    for message in made_up(50):
        run.send(message)
    run.finish(always)
    broker.send_signal(signal.SIGCONT)
    wait_until(lambda: availability[-1].payload == b"offline")


def test_a_failing_callback_ends_the_run(deliver):
    def show(_):
        raise BrokenPipeError

    with pytest.raises(BrokenPipeError):
        deliver(made_up(1), more={"stored": show}).finish(always)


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


def test_a_broker_that_hangs_up_on_discovery_still_gets_the_events(broker, proxy, deliver, caplog):
    broker.start()
    events, proxy.hangs_up_on = broker.subscribe("edge/gate/events"), b"homeassistant/"
    deliver(made_up(5), home_assistant=True, mqtt=proxy.url).finish(never)
    wait_until(lambda: without_repeats(events) == made_up(5))
    assert "home_assistant = false" in caplog.text


@pytest.mark.parametrize("cuts", [1, 2, 3, 4])
def test_connections_that_are_cut_do_not_hide_a_refusal(broker, proxy, deliver, tmp_path, cuts):
    (tmp_path / "rules").write_text("topic readwrite edge/gate/status\n")
    broker.start(f"allow_anonymous true\nacl_file {tmp_path / 'rules'}")
    proxy.cuts = cuts
    with pytest.raises(EdgeError, match=r"access list. 9 messages wait"):
        deliver(made_up(9), live=False, mqtt=proxy.url).finish(never)


def test_no_message_follows_one_that_is_refused(broker, proxy, deliver, tmp_path):
    deliver(made_up(50), mqtt=proxy.url).close()
    (tmp_path / "rules").write_text("topic readwrite edge/gate/status\n")
    broker.start(f"allow_anonymous true\nacl_file {tmp_path / 'rules'}")
    with pytest.raises(EdgeError, match="access list"):
        deliver([], mqtt=proxy.url).finish(never)
    assert proxy.events_passed == 1


def test_a_broker_that_hangs_up_on_mqtt_5_is_served_but_unconfirmed(broker, proxy, deliver):
    broker.start()
    proxy.hangs_up_on_5 = True
    events, statuses = broker.subscribe("edge/gate/events"), broker.subscribe("edge/gate/status")
    deliver(made_up(9), mqtt=proxy.url).finish(never)
    wait_until(lambda: parsed(events) == made_up(9) and statuses)
    assert {each["delivery"] for each in parsed(statuses)} == {"unconfirmed"}


def test_a_withheld_receipt_is_reported_and_slows_delivery(broker, proxy, deliver, monkeypatch):
    monkeypatch.setattr(connection, "PATIENCE_S", 1.0)
    broker.start()
    events, statuses = broker.subscribe("edge/gate/events"), broker.subscribe("edge/gate/status")
    proxy.withheld_receipts = 1
    deliver(made_up(60), live=False, mqtt=proxy.url).finish(never)
    wait_until(lambda: without_repeats(events) == made_up(60))
    assert has_fault(statuses, "slowed down")
    assert events[-1].timestamp - events[-60].timestamp > 60 / 100


@pytest.mark.parametrize(
    "limit",
    ["max_packet_size 500", "retain_available false", "max_qos 0", "max_inflight_messages 1"],
)
def test_the_limits_that_a_broker_grants_are_kept_to(broker, deliver, caplog, limit):
    broker.start(f"allow_anonymous true\n{limit}")
    events, statuses = broker.subscribe("edge/gate/events"), broker.subscribe("edge/gate/status")
    run = deliver(
        made_up(50),
        report=lambda faults: report(faults) | {"microphones": "x" * 600},
        home_assistant=True,
        live=False,
    )
    run.finish(never)
    wait_until(lambda: parsed(events) == made_up(50) and parsed(statuses)[-1]["state"] == "stopped")
    assert (parsed(statuses)[-1]["delivery"] == "unconfirmed") == (limit == "max_qos 0")
    assert "connection was lost" not in caplog.text


@pytest.mark.parametrize("limit", ["max_packet_size 500", "message_size_limit 500"])
def test_a_message_that_is_too_large_is_kept_and_the_cause_is_named(broker, deliver, limit):
    broker.start(f"allow_anonymous true\n{limit}")
    messages = made_up(3) + [each | {"file": "x" * 500} for each in made_up(2, start=3)]
    with pytest.raises(EdgeError, match=r"too large.* 2 messages wait"):
        deliver(messages, live=False).finish(never)


def test_a_damaged_outbox_under_an_old_name_is_recovered_and_sent(broker, deliver, tmp_path):
    deliver(made_up(116)).close()
    with (tmp_path / "state/edge-seld/outbox/gate.1.sqlite3").open("r+b") as file:
        file.write(bytes(8192))
    broker.start()
    events = broker.subscribe("edge/gate/events")
    deliver([], live=False, name="door").finish(never)
    wait_until(lambda: parsed(events) == made_up(116))


def test_a_subscriber_gets_again_what_it_has_not_acknowledged(broker, deliver):
    broker.start()
    first, second = [], []
    hub = deliver([], name="hub", more={"subscriptions": {"edge/+/events": first.append}})
    hub.expect_welcome()
    deliver(made_up(30)).finish(never)
    wait_until(lambda: len(first) == 30)
    for incoming in first[:10]:
        incoming.acknowledge()
    hub.finish(never)
    deliver(made_up(5, start=30)).finish(never)
    deliver([], name="hub", more={"subscriptions": {"edge/+/events": second.append}})
    wait_until(lambda: parsed(second) == made_up(25, start=10))


def test_what_is_posted_goes_at_qos_0_and_is_not_kept(broker, deliver):
    offline = deliver([])
    offline.post("tracks", "1")
    offline.finish(never)
    broker.start()
    tracks, run = broker.subscribe("edge/gate/tracks"), deliver([])
    run.expect_welcome()
    run.post("tracks", "2")
    wait_until(lambda: tracks)
    assert [(each.payload, each.qos) for each in tracks] == [(b"2", 0)]


def test_home_assistant_hears_of_an_alarm_that_had_lasted_under_another_name(monkeypatch):
    monkeypatch.setattr(home_assistant, "_LASTING_S", 0)
    entities, [guess] = DeviceEntities(load_settings(), ["siren", "dog"]), made_up(1, label="dog")
    assert (entities.picks(guess), entities.pick_lasting()) == (False, [guess])
    later = [guess | {"label": "siren", "phase": each} for each in ("update", "update", "end")]
    assert [entities.picks(each) for each in later] == [True, False, False]
