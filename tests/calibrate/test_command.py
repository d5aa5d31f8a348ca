"""edge-calibrate as it is typed, and edge-run with the file that it writes."""

import json

import numpy as np
import pytest
import soundfile
from scipy.signal import resample_poly

from calibrate.bursts import envelope, find_bursts
from edge import Listener
from firmware_config.array_file import load_array
from tests.support.commands import assert_refused, messages_of, run
from tests.support.events import SQUARE, ends, error_deg, one_burst
from tools.bench.calibration_scenes import Conditions, protocol, record

RING = np.array(load_array("respeaker-6").positions_m)


def calibrate(tmp_path, audio, *options, rate_hz=16000):
    soundfile.write(tmp_path / "bursts.wav", resample_poly(audio, rate_hz, 16000), rate_hz)
    return run("edge-calibrate", tmp_path / "bursts.wav", "--out", tmp_path / "a.toml", *options)


def test_an_untidy_stream_in_cold_air_is_measured_and_edge_run_uses_it(tmp_path):
    def stream(raw):
        raw = raw * [1, -0.5, 0.8, 1]
        return np.column_stack([raw.mean(axis=1), raw, np.zeros(len(raw))])

    directions = protocol(np.random.default_rng(0), (0, 0))
    audio = stream(record(SQUARE, directions, Conditions(speed_of_sound_m_s=325.2)))
    [report] = messages_of(calibrate(tmp_path, audio, "--temperature", -10, rate_hz=44100))
    array = load_array(tmp_path / "a.toml")
    assert (array.channels, array.stream_channels) == ((1, 2, 3, 4), 6)
    assert np.abs(array.positions_m - SQUARE).max() < 0.0005
    assert np.divide(array.gains, array.gains[0]) == pytest.approx([1, -2, 1.25, 1], rel=0.03)
    assert report["other_channels"] == {"channel 0": "processed", "channel 5": "silent"}
    assert report["nearest_preset"]["name"] == "respeaker-usb"
    assert 0 < report["microphones"]["channel 2"]["uncertainty_mm"] < 0.5
    assert "were level" in report["notes"][0]
    assert "were level" in (tmp_path / "a.toml").read_text()
    assert (tmp_path / "a.toml.png").read_bytes().startswith(b"\x89PNG")
    soundfile.write(tmp_path / "scene.wav", stream(one_burst()), 16000)
    result = run("edge-run", tmp_path / "scene.wav", "--array", tmp_path / "a.toml")
    [event] = ends(messages_of(result))
    assert error_deg(event, 60, 20) < 5


@pytest.mark.parametrize(
    ("true", "roll"),
    [(np.roll(RING, 2, axis=0), 0), (RING * [-1, 1, 1], 0), (RING, 3)],
    ids=["channels rolled by 2", "x negated", "silent channels moved"],
)
def test_field_faults_of_a_known_board_are_corrected(tmp_path, true, roll):
    def stream(raw):
        return np.roll(np.pad(raw, ((0, 0), (0, 2))), roll, axis=1)

    audio = stream(record(true, np.eye(3), Conditions()))
    [report] = messages_of(calibrate(tmp_path, audio, "--array", "respeaker-6"))
    assert report["channels_changed"]
    with Listener(tmp_path / "a.toml") as listener:
        [event] = ends(listener.process(stream(one_burst(true))) + listener.flush())
    assert error_deg(event, 60, 20) < 5


def test_a_card_is_guided_burst_by_burst(tmp_path, card):
    env = card(resample_poly(record(SQUARE, np.eye(3), Conditions()), 3, 1), 48000)
    (tmp_path / "a.toml").write_text(f"positions_m = {SQUARE[[0, 2, 1, 3]].tolist()}")
    files = "--array", tmp_path / "a.toml", "--out", tmp_path / "a.toml"
    result = run("edge-calibrate", "alsa:mic", *files, env=env)
    assert result.returncode == 0, result.stderr
    assert "1 of 3: from the front" in result.stderr
    assert "3 of 3: from above" in result.stderr
    assert load_array(tmp_path / "a.toml").channels == (0, 2, 1, 3)


def test_a_refusal_says_what_to_record_and_leaves_the_old_file(tmp_path):
    (tmp_path / "a.toml").write_text("old")
    result = calibrate(tmp_path, record(SQUARE, np.eye(3), Conditions()))
    assert (result.returncode, result.stdout) == (1, "")
    assert "bursts.wav: holds 3 clear bursts" in result.stderr
    assert "nine or more" in result.stderr
    assert (tmp_path / "a.toml").read_text() == "old"
    assert not (tmp_path / "a.toml.png").exists()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--spacing", "0,1,64"], "1,3,0.064"),
        (["--temperature", "293"], "Celsius"),
        (["--array", "respeaker-usb"], "6-channel firmware"),
        ([], "under 2 s"),
    ],
)
def test_bad_input_is_named(tmp_path, options, words):
    assert_refused(calibrate(tmp_path, np.zeros((100, 2)), *options), words)


def test_the_phone_sound_holds_the_bursts_that_it_promises(tmp_path):
    result = run("edge-calibrate", "--write-sound", tmp_path / "sound.wav")
    sound, rate_hz = soundfile.read(tmp_path / "sound.wav", always_2d=True)
    bursts = find_bursts(envelope(resample_poly(sound, 16000, rate_hz)))
    assert len(bursts) == json.loads(result.stdout)["bursts"] >= 12
