"""What edge-provision refuses, and the settings that it hands to the package."""

import pytest
import tomli

from edge.commands.provision import provision
from firmware_config.array_file import PRESETS, load_array
from firmware_config.errors import EdgeError
from firmware_config.provision.device_files import device_files
from firmware_config.settings import load_settings
from tests.support.commands import assert_refused, run

SOUND = "source = 'alsa:mic'\narray = 'respeaker-usb'\n"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("array = 'uma-8'", "sound card"),
        ("source = 'a.wav'\narray = 'uma-8'", "sound card"),
        ("source = 'alsa:mic'", "no array"),
        (SOUND + "model = 'absent'", "model.json"),
        (SOUND + "mqtt = 'http://broker'", "mqtt://"),
        (SOUND + "mqtt = 'mqtts://broker'\nmqtt_ca_file = 'absent.pem'", "absent.pem"),
        (SOUND + "view = 'everywhere'", "HOST:PORT"),
        (SOUND + "view = 80", "from 1024"),
        (SOUND + "view = '192.0.2.7:8080'", "0.0.0.0:PORT"),
        (SOUND + "thresholds = {unicorn = 0.5}", "unicorn"),
    ],
)
def test_what_would_stop_the_service_is_refused_before_anything_is_made(tmp_path, text, cause):
    (tmp_path / "device.toml").write_text(text)
    with pytest.raises(EdgeError, match=cause):
        provision(tmp_path / "device.toml", tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_password_that_only_this_computer_has_is_refused(tmp_path, monkeypatch):
    monkeypatch.setenv("EDGE_MQTT_PASSWORD", "secret")
    (tmp_path / "device.toml").write_text(SOUND + "mqtt = 'mqtt://gate@broker'")
    with pytest.raises(EdgeError, match="set mqtt_password_file"):
        provision(tmp_path / "device.toml", tmp_path / "out")


def test_an_unknown_jetpack_is_refused(tmp_path):
    result = run("edge-provision", "device.toml", "--out", tmp_path, "--jetpack", 5)
    assert_refused(result, "6 or 7")


@pytest.mark.parametrize("preset", PRESETS)
def test_the_device_gets_the_same_array_and_settings(tmp_path, preset):
    config = tmp_path / "device.toml"
    config.write_text(
        f"source = 'alsa:mic'\narray = '{preset}'\nignore_sectors_deg = [[30, 60]]\n"
        "duration = 5\nview = false\nstate_dir = 'here'\n[thresholds]\ndog = 0.7\n"
    )
    files = device_files(load_settings(config), config)
    (tmp_path / "array.toml").write_bytes(files["array.toml"])
    assert load_array(tmp_path / "array.toml") == load_array(preset)
    assert tomli.loads(files["device.toml"].decode()) == {
        "source": "alsa:mic",
        "array": "array.toml",
        "model": "/opt/edge-seld/bundle",
        "state_dir": "/var/lib/edge-seld",
        "ignore_sectors_deg": [[30, 60]],
        "thresholds": {"dog": 0.7},
    }


def test_clips_go_where_the_service_can_write_and_the_tracks_file_is_left_out(tmp_path):
    config = tmp_path / "device.toml"
    config.write_text(SOUND + "clips = 'here'\ntracks = 'tracks.jsonl'")
    stored = tomli.loads(device_files(load_settings(config), config)["device.toml"].decode())
    assert (stored["clips"], stored.get("tracks")) == ("/var/lib/edge-seld/clips", None)
