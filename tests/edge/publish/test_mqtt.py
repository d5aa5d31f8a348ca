"""Against a real mosquitto on loopback."""

import json
import signal
import subprocess
import time

import numpy as np
import pytest

from edge.publish import mqtt
from edge.publish.broker import parse_broker
from firmware_config.errors import EdgeError
from tests.support.broker import wait_until
from tests.support.commands import assert_refused, messages_of, run, start
from tests.support.events import one_burst


def payloads(received):
    return [message.payload.decode() for message in received]


def test_the_broker_gets_what_stdout_gets(broker):
    broker.start()
    events, availability = (
        broker.subscribe(f"edge/gate/{each}") for each in ("events", "availability")
    )
    printed = messages_of(run("edge-run", "--demo", "--mqtt", broker.url, "--name", "gate"))
    wait_until(lambda: len(events) == len(printed) and len(availability) == 2)
    assert len(printed) >= 10
    assert list(map(json.loads, payloads(events))) == printed
    assert {message.qos for message in events} == {1}
    assert payloads(availability) == ["online", "offline"]

    retained = broker.subscribe("edge/#")
    wait_until(lambda: len(retained) == 2)
    kept = {message.topic: message.payload for message in retained}
    assert kept["edge/gate/availability"] == b"offline"
    assert json.loads(kept["edge/gate/status"])["state"] == "stopped"


def test_the_will_says_offline_after_a_kill(broker, card, square_file):
    broker.start()
    availability = broker.subscribe("edge/+/availability")
    env = card(np.zeros((100, 4)))
    with start(
        "edge-run", "alsa:mic", "--array", square_file, "--mqtt", broker.url, env=env
    ) as process:
        wait_until(lambda: availability)
        process.kill()
    wait_until(lambda: payloads(availability) == ["online", "offline"])


def test_live_capture_does_not_wait_for_a_late_broker_and_loses_nothing(broker, card, square_file):
    broker.start()
    events = broker.subscribe("edge/+/events")
    broker.stop()
    arguments = ["alsa:mic", "--array", square_file, "--mqtt", broker.url, "--duration", 3]
    process = start("edge-run", *arguments, env=card(one_burst(onset_s=0.5)))
    printed = [process.stdout.readline()]
    broker.start()
    printed += process.stdout
    assert process.wait() == 0
    wait_until(lambda: payloads(events) == [line.strip() for line in printed])


def test_messages_cross_a_restart_in_order(broker):
    broker.start()
    events = broker.subscribe("edge/gate/events")
    publisher = mqtt.MqttPublisher(
        parse_broker(broker.url), "gate", {"state": "listening"}, live=True
    )
    publisher.wait_for_broker()
    for seq in range(100):
        publisher.send({"seq": seq})
        if seq == 30:
            wait_until(lambda: len(events) == 31)
            broker.stop()
    broker.start()
    publisher.close()
    expected = [json.dumps({"seq": seq}) for seq in range(100)]
    wait_until(lambda: list(dict.fromkeys(payloads(events))) == expected)


def test_what_was_not_delivered_is_counted(broker, monkeypatch):
    monkeypatch.setattr(mqtt, "_PATIENCE_S", 0.2)
    monkeypatch.setattr(mqtt, "MOST_QUEUED", 5)
    publisher = mqtt.MqttPublisher(
        parse_broker(broker.url), "gate", {"state": "listening"}, live=True
    )
    for seq in range(8):
        publisher.send({"seq": seq})
    with pytest.raises(EdgeError, match="8 messages were not delivered"):
        publisher.close()


def test_a_full_queue_does_not_keep_the_device_offline(broker, monkeypatch):
    monkeypatch.setattr(mqtt, "MOST_QUEUED", 5)
    publisher = mqtt.MqttPublisher(
        parse_broker(broker.url), "gate", {"state": "listening"}, live=True
    )
    for seq in range(8):
        publisher.send({"seq": seq})
    broker.start()
    availability = broker.subscribe("edge/gate/availability")
    wait_until(lambda: payloads(availability) == ["online"])
    with pytest.raises(EdgeError, match="3 messages"):
        publisher.close()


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


def test_a_file_is_not_read_while_the_broker_is_away(broker):
    assert_refused(run("edge-run", "--demo", "--mqtt", broker.url), broker.url, "refused")


def test_passwords_are_checked_and_never_shown(broker, tmp_path):
    subprocess.run(
        ["mosquitto_passwd", "-c", "-b", tmp_path / "users", "gate", "s3cret/@"], check=True
    )
    broker.start(f"password_file {tmp_path / 'users'}")
    wrong = run("edge-run", "--demo", "--mqtt", broker.url.replace("//", "//gate:gu3ss@"))
    assert_refused(wrong, "Not authorized")
    assert "gu3ss" not in wrong.stderr
    url, env = broker.url.replace("//", "//gate@"), {"EDGE_MQTT_PASSWORD": "s3cret/@"}
    right = run("edge-run", "--demo", "--mqtt", url, env=env)
    assert messages_of(right)
    assert "s3cret" not in right.stdout + right.stderr


def test_tls_verifies_the_broker(broker, tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext"
    files = ["-keyout", key, "-out", certificate]
    subprocess.run(
        [*request.split(), "subjectAltName=IP:127.0.0.1", *files], check=True, capture_output=True
    )
    broker.start(f"allow_anonymous true\ncertfile {certificate}\nkeyfile {key}")
    arguments = ["--demo", "--mqtt", broker.url.replace("mqtt", "mqtts")]
    assert_refused(run("edge-run", *arguments), "certificate verify failed")
    assert messages_of(run("edge-run", *arguments, env={"SSL_CERT_FILE": str(certificate)}))


@pytest.mark.parametrize(
    "url", ["host", "http://host", "mqtt://", "mqtt://u:s3cret/x@host", "mqtt://a..b"]
)
def test_a_bad_url_is_refused_without_being_echoed(url):
    with pytest.raises(EdgeError, match="not a broker's URL") as refusal:
        parse_broker(url)
    assert "s3cret" not in str(refusal.value)
