from pathlib import Path

import pytest
import tomli

from firmware_config.errors import EdgeError
from firmware_config.settings import Settings, load_settings, with_own_place
from firmware_config.toml_file import read_toml


def test_options_override_the_file_whose_paths_start_from_its_folder(tmp_path):
    config = tmp_path / "device.toml"
    config.write_text(
        'version = 1\nsource = "alsa:hw:1"\narray = "a.toml"\nmodel = "m"\nname = "x"'
    )
    settings = load_settings(config, name="gate", array=None)
    assert (settings.source, settings.name) == ("alsa:hw:1", "gate")
    assert (settings.array, settings.model) == (str(tmp_path / "a.toml"), tmp_path / "m")


def test_a_preset_in_the_file_is_not_a_path(tmp_path):
    (tmp_path / "device.toml").write_text('array = "uma-8"')
    assert load_settings(tmp_path / "device.toml").array == "uma-8"


def test_an_unknown_key_gets_a_suggestion(tmp_path):
    (tmp_path / "device.toml").write_text('state-dir = "x"')
    with pytest.raises(EdgeError, match="did you mean state_dir"):
        load_settings(tmp_path / "device.toml")


@pytest.mark.parametrize("name", ["a/b", "+", "#", "", "a\0", "a\n", "x" * 65])
def test_a_name_cannot_alter_a_topic(name):
    with pytest.raises(EdgeError, match="name: is part of MQTT topics"):
        load_settings(name=name)


def test_every_file_that_the_settings_name_can_be_listed(tmp_path):
    (tmp_path / "device.toml").write_text(
        'source = "alsa:hw:1"\narray = "uma-8"\nmqtt_ca_file = "ca.pem"\nstate_dir = "s"'
    )
    settings = load_settings(tmp_path / "device.toml")
    assert settings.files() == {"mqtt_ca_file": tmp_path / "ca.pem"}
    assert settings.state_dir == tmp_path / "s"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("ignore_sectors_deg = [30, 60]", r"such as \[\[30, 60\]"),
        ("ignore_sectors_deg = [[-180, 180]]", "whole circle"),
        ("thresholds = {dog = 70}", "thresholds.dog"),
        ("classes = []", "classes"),
        ("view = true", "view: takes a value"),
        ("thresholds = {dog = false}", "thresholds.dog: takes a value"),
        ('mqtt_password = "s3cret"', "did you mean mqtt_password_file"),
        ('[thresholds]\ndog = 0.7\nname = "gate"', "name is no class; move it above"),
        ("lat = 60.1\nlon = 10", "mean latitude.*mean longitude"),
        ("clips = true", "clips: takes a value"),
        ("power_mode = false", "power_mode: takes a value"),
        ("ignore_sectors_deg = [[0, 180], [180, 360]]", "cover the whole circle"),
        ("ignore_sectors_deg = [[-10, 130], [120, -110], [240, 0]]", "cover the whole circle"),
        ('mqtt = ""', "mqtt: is empty"),
        ('clips = " "', "clips: is empty"),
        ("duration = true", "duration: takes a value"),
        ("heading_deg = false", "heading_deg: takes a value"),
        ('model = "a\\u0000b"', "model: holds a NUL"),
        ('source = "a\\u0000b"', "source: holds a NUL"),
        ("latitude = 60.1", "set both or neither"),
        ("latitude = 122.4\nlongitude = 37.8", "latitude: .* 90"),
        ("min_level_db = 60", "min_level_db: .* 0"),
        ("clip_speech = true", "does nothing without clips"),
        ('clips = "c"\npublish_clips = true', "does nothing without mqtt"),
    ],
)
def test_a_likely_slip_is_named(tmp_path, text, words):
    (tmp_path / "device.toml").write_text(text)
    with pytest.raises(EdgeError, match=words):
        load_settings(tmp_path / "device.toml")


def test_false_turns_an_output_off_and_one_class_needs_no_list(tmp_path):
    (tmp_path / "device.toml").write_text(
        'view = false\nclips = false\ntracks = false\nclasses = "dog"'
    )
    settings = load_settings(tmp_path / "device.toml")
    assert (settings.view, settings.clips, settings.tracks) == (None, None, None)
    assert settings.classes == ("dog",)


def test_sectors_may_overlap_while_some_direction_is_left():
    assert len(load_settings(ignore_sectors_deg=[[0, 200], [180, 350]]).ignore_sectors_deg) == 2


def test_an_option_can_give_what_a_switch_in_the_file_needs(tmp_path):
    (tmp_path / "device.toml").write_text('clip_speech = true\ntracks = "t.jsonl"')
    settings = load_settings(tmp_path / "device.toml", clips="c")
    assert (settings.clip_speech, settings.tracks) == (True, tmp_path / "t.jsonl")


def test_a_device_has_its_own_place_and_none_rather_than_a_wrong_one(tmp_path):
    common, own = load_settings(heading_deg=90), tmp_path / "place.toml"
    assert with_own_place(common, own) == (common, [])
    own.write_text("latitude = 60.5\nlongitude = 10")
    placed, _ = with_own_place(common, own)
    assert (placed.heading_deg, placed.latitude, placed.longitude) == (90, 60.5, 10)
    own.write_text("heading = 12")
    placed, [fault] = with_own_place(common, own)
    assert placed.heading_deg is None
    assert "did you mean heading_deg" in fault


def test_every_setting_of_release_0_3_keeps_its_value():
    path = Path(__file__).with_name("settings_1.toml")  # Written by that release's own schema.
    stored, read = tomli.loads(path.read_text()), read_toml(path, Settings).model_dump(mode="json")
    assert {key: read[key] for key in stored} == stored
    assert load_settings(path).model == path.with_name("bundle")
