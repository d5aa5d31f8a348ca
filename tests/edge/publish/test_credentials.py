"""Passwords and certificates, against a real mosquitto."""

import subprocess

import numpy as np
import pytest

from edge.publish.broker import load_broker
from edge.publish.connection import Refusal, connect
from firmware_config.errors import EdgeError
from firmware_config.settings import load_settings
from tests.support.commands import assert_refused, run

PASSWORD = "s3cret/@ é"


def greet(**settings):
    connect(load_broker(load_settings(**settings))).close()


@pytest.fixture
def guarded(broker, tmp_path):
    """The URL of a broker that wants a password."""
    subprocess.run(
        ["mosquitto_passwd", "-c", "-b", tmp_path / "users", "gate", PASSWORD], check=True
    )
    broker.start(f"password_file {tmp_path / 'users'}")
    return broker.url.replace("//", "//gate@")


@pytest.fixture(scope="module")
def pem(tmp_path_factory):
    """A folder of self-signed certificates, each with its key."""
    folder = tmp_path_factory.mktemp("pem")
    for name in ("broker", "device", "stranger"):
        request = (
            "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes "
            f"-subj /CN={name} -addext subjectAltName=IP:127.0.0.1 -keyout {name}.key -out {name}"
        )
        subprocess.run(request.split(), cwd=folder, check=True, capture_output=True)
    return folder


def serve_tls(broker, pem, more=""):
    files = f"certfile {pem / 'broker'}\nkeyfile {pem / 'broker.key'}"
    broker.start(f"allow_anonymous true\n{files}\n{more}")
    return broker.url.replace("mqtt", "mqtts")


def test_a_password_comes_from_a_file_or_the_environment(guarded, tmp_path, monkeypatch):
    with pytest.raises(Refusal, match="password"):
        greet(mqtt=guarded)
    (tmp_path / "password").write_bytes(f"{PASSWORD}\r\n".encode("utf-8-sig"))
    greet(mqtt=guarded, mqtt_password_file=tmp_path / "password")
    monkeypatch.setenv("EDGE_MQTT_PASSWORD", PASSWORD)
    greet(mqtt=guarded)


def test_a_wrong_password_is_named_but_not_shown(guarded):
    result = run("edge-run", "--demo", "--mqtt", guarded.replace("@", ":gu3ss@"))
    assert_refused(result, "user name or password")
    assert "gu3ss" not in result.stderr


def test_a_refused_device_goes_on_listening(guarded, card, square_file):
    arguments = ["alsa:mic", "--array", square_file, "--mqtt", guarded, "--duration", 1]
    result = run("edge-run", *arguments, env=card(np.zeros((100, 4))))
    assert result.returncode == 2
    assert result.stderr.count("user name or password") == 2  # When it happens, and at the end.


def test_tls_verifies_the_broker_and_its_name(broker, pem, monkeypatch):
    url = serve_tls(broker, pem)
    greet(mqtt=url, mqtt_ca_file=pem / "broker")
    for settings in (
        {"mqtt": url},
        {"mqtt": url, "mqtt_ca_file": pem / "stranger"},
        {"mqtt": url.replace("127.0.0.1", "localhost"), "mqtt_ca_file": pem / "broker"},
    ):
        with pytest.raises(Refusal, match="its certificate is not trusted"):
            greet(**settings)
    monkeypatch.setenv("SSL_CERT_FILE", str(pem / "broker"))
    greet(mqtt=url)


def test_a_client_certificate_is_presented(broker, pem):
    url = serve_tls(broker, pem, f"require_certificate true\ncafile {pem / 'device'}")
    trust = {"mqtt": url, "mqtt_ca_file": pem / "broker"}
    greet(**trust, mqtt_cert_file=pem / "device", mqtt_key_file=pem / "device.key")
    for identity in (
        {},
        {"mqtt_cert_file": pem / "stranger", "mqtt_key_file": pem / "stranger.key"},
    ):
        with pytest.raises(Refusal, match="client certificate"):
            greet(**trust, **identity)


def test_tls_never_falls_back_to_a_plain_port(broker):
    broker.start()
    with pytest.raises(Refusal, match="speaks TLS"):
        greet(mqtt=broker.url.replace("mqtt", "mqtts"))


@pytest.mark.parametrize(
    ("url", "files", "words"),
    [
        ("mqtt://h", {"ca": "broker"}, "need TLS"),
        ("mqtts://h", {"ca": "absent"}, "no such file.*mqtt_ca_file"),
        ("mqtts://h", {"ca": "broker.key"}, "no PEM certificate"),
        ("mqtts://h", {"key": "device.key"}, "set mqtt_cert_file"),
        ("mqtts://h", {"cert": "device", "key": "stranger.key"}, "its own, unencrypted key"),
        ("mqtts://h", {"password": "device"}, "needs a user"),
        ("mqtts://u@h", {"password": "device"}, "on one line"),
    ],
)
def test_unusable_files_are_named(pem, url, files, words):
    paths = {f"mqtt_{key}_file": pem / name for key, name in files.items()}
    with pytest.raises(EdgeError, match=words):
        load_broker(load_settings(mqtt=url, **paths))


@pytest.mark.parametrize(
    "url", ["host", "http://host", "mqtt://", "mqtt://u:s3cret/x@host", "mqtt://a..b"]
)
def test_a_bad_url_is_refused_without_being_echoed(url):
    with pytest.raises(EdgeError, match="not a broker's URL") as refusal:
        load_broker(load_settings(mqtt=url))
    assert "s3cret" not in str(refusal.value)
