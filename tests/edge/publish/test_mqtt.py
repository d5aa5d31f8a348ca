"""edge-run against a real mosquitto on loopback."""

import json
import re
import resource
import signal
import time

import numpy as np

from edge.publish.topics import plain_name
from tests.support.broker import parsed, wait_until, without_repeats
from tests.support.commands import messages_of, run, start
from tests.support.events import one_burst


def payloads(received):
    return [message.payload.decode() for message in received]


def test_the_broker_gets_what_stdout_gets_and_home_assistant_each_event_once(broker):
    broker.start()
    events, availability, sounds = (
        broker.subscribe(f"edge/gäte 1/{each}") for each in ("events", "availability", "sound")
    )
    printed = messages_of(run("edge-run", "--demo", "--mqtt", broker.url, "--name", "gäte 1"))
    ids = {message["id"] for message in printed if message["label"] != "unknown"}
    wait_until(lambda: (len(events), len(availability), len(sounds)) == (len(printed), 2, len(ids)))
    assert len(printed) >= 10
    assert parsed(events) == printed
    assert {message.qos for message in events} == {1}
    assert payloads(availability) == ["online", "offline"]

    retained = broker.subscribe("#")
    wait_until(lambda: len(retained) == 5)
    kept = {message.topic: message.payload for message in retained}
    assert kept.pop("edge/gäte 1/availability") == b"offline"
    status = json.loads(kept.pop("edge/gäte 1/status"))
    assert (status["state"], status["outbox_depth"], status["dropped"]) == ("stopped", 0, 0)
    assert [each["state"] for each in status["microphones"]] == ["ok"] * 4

    for name in kept:
        assert re.fullmatch(r"homeassistant/(event|sensor)/[\w-]+/\w+/config", name, re.ASCII)
    [config] = [json.loads(payload) for name, payload in kept.items() if "/event/" in name]
    assert config["state_topic"] == sounds[0].topic
    told = {each["id"]: each["event_type"] for each in parsed(sounds)}
    assert told == {message["id"]: message["label"] for message in printed if message["id"] in ids}
    assert set(told.values()) <= set(config["event_types"])


def test_names_that_look_alike_stay_apart():
    assert len({plain_name(name) for name in ("a b", "a_b", "a.b", "..")}) == 4
    assert plain_name("gate-2") == "gate-2"


def test_what_was_printed_survives_a_kill_while_offline(broker, card, square_file):
    broker.start()
    events, availability = (
        broker.subscribe("edge/+/events"),
        broker.subscribe("edge/+/availability"),
    )
    broker.stop()
    arguments = ["edge-run", "alsa:mic", "--array", square_file, "--mqtt", broker.url]
    env, printed = card(one_burst(onset_s=0.5)), []
    with start(*arguments, env=env) as killed:
        printed.append(json.loads(killed.stdout.readline()))
        killed.kill()
        printed += map(json.loads, killed.stdout)
    with start(*arguments, env=env) as restarted:
        printed.append(json.loads(restarted.stdout.readline()))
        broker.start()
        try:
            wait_until(
                lambda: [each for each in without_repeats(events) if each in printed] == printed
            )
        finally:
            restarted.kill()
    wait_until(lambda: payloads(availability) == ["online", "offline"])


def test_messages_go_out_from_memory_while_the_disk_takes_nothing(
    broker, card, square_file, tmp_path
):
    broker.start()
    events, statuses = broker.subscribe("edge/+/events"), broker.subscribe("edge/+/status")
    env = card(one_burst(duration_s=2.5, onset_s=0.5))
    (tmp_path / "looped").touch()
    with start(
        "edge-run", "alsa:mic", "--array", square_file, "--mqtt", broker.url, env=env
    ) as process:
        try:
            wait_until(lambda: events)
            resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (0, resource.RLIM_INFINITY))
            wait_until(lambda: parsed(statuses)[-1]["state"] == "degraded")
        finally:
            process.terminate()
        printed = [*map(json.loads, process.stdout)]
    assert process.returncode == 0
    assert any("wait in memory" in str(status["faults"]) for status in parsed(statuses))
    wait_until(lambda: without_repeats(events) == printed)


def test_a_dead_connection_cannot_mark_its_successor_offline(broker, card, square_file):
    broker.start()
    availability, env = broker.subscribe("edge/+/availability"), card(np.zeros((100, 4)))
    arguments = ["edge-run", "alsa:mic", "--array", square_file, "--mqtt", broker.url]
    with start(*arguments, env=env) as dead:
        wait_until(lambda: availability)
        dead.send_signal(signal.SIGSTOP)
        with start(*arguments, env=env) as successor:
            wait_until(lambda: payloads(availability).count("online") == 2)
            dead.kill()
            time.sleep(0.5)
            last = payloads(availability)[-1]
            successor.terminate()
    assert last == "online"


def test_clips_and_tracks_reach_their_files_and_the_broker(broker, tmp_path):
    broker.start()
    clips, tracks = broker.subscribe("edge/gate/clips/+"), broker.subscribe("edge/gate/tracks")
    (tmp_path / "device.toml").write_text(
        f'mqtt = "{broker.url}"\nname = "gate"\npublish_clips = true\npublish_tracks = true\n'
    )
    arguments = ["--demo", "--duration", 7, "--config", tmp_path / "device.toml"]
    arguments += ["--clips", tmp_path / "clips", "--tracks", tmp_path / "tracks.jsonl"]
    saved = {
        f"edge/gate/clips/{each['id']}": (tmp_path / "clips" / each["clip"]).read_bytes()
        for each in messages_of(run("edge-run", *arguments))
        if each["clip"]
    }
    lines = (tmp_path / "tracks.jsonl").read_text().splitlines()
    assert saved
    assert len(lines) > 100
    wait_until(lambda: {each.topic: each.payload for each in clips} == saved)
    wait_until(lambda: payloads(tracks) == lines)
