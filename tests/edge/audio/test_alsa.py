"""Capture through the real libasound and pyalsaaudio, from tests/support/card.c."""

import json
import os
import signal
import subprocess
import sys
import time
from datetime import datetime

import numpy as np
import pytest
from scipy.signal import resample_poly

from edge.audio.pcm import decode
from tests.support.broker import wait_until
from tests.support.commands import assert_refused, messages_of, run, start
from tests.support.events import MILD, SQUARE, ends, error_deg, noise_burst, one_burst
from tools.scenes import Source, render


def test_decoding_keeps_the_sign_and_every_bit():
    assert decode(bytes.fromhex("feffff 010080"), "S24_3LE", 2).tolist() == [[-512, 256 - 2**31]]
    assert decode(bytes.fromhex("feffff00 0100007f"), "S24_LE", 1).tolist() == [[-512], [256]]


@pytest.mark.parametrize(
    ("format_name", "rate_hz"),
    [("S16_LE", 16000), ("S24_3LE", 48000), ("S24_LE", 44100), ("S32_LE", 48000)],
)
def test_what_the_card_granted_is_used(card, format_name, rate_hz):
    raw = resample_poly(one_burst(onset_s=0.6), rate_hz, 16000)
    stream = np.column_stack([raw.mean(axis=1), raw, np.zeros(len(raw))])
    env = card(stream, rate_hz, format_name)
    began = time.time()
    result = run("edge-run", "alsa:mic", "--array", "respeaker-usb", "--duration", 1.5, env=env)
    [event] = ends(messages_of(result))
    assert f"6 channels, {rate_hz} Hz, {format_name}" in result.stderr
    assert error_deg(event, 60, 20) < 5
    assert (event["onset"], event["t"]) == pytest.approx((0.6, 1.5), abs=0.07)
    assert began < datetime.fromisoformat(event["time"][:-1] + "+00:00").timestamp() < time.time()


def test_capture_sleeps_between_periods(card):
    program = """
from edge.audio.alsa import AlsaSource
chunks, reads, samples = iter(AlsaSource("mic", 4, 16000, 0.064)), 0, 0
while samples < 16 * 1024:
    reads, samples = reads + 1, samples + len(next(chunks).samples)
print(reads)
"""
    env = os.environ | card(np.zeros((100, 4)))
    assert int(subprocess.check_output([sys.executable, "-c", program], env=env)) < 50


def test_a_step_of_the_clock_moves_time_and_makes_no_gap(card):
    program = """
import time
from edge.audio.alsa import AlsaSource
chunks = (chunk for chunk in AlsaSource("mic", 4, 16000, 0.064) if len(chunk.samples))
before, real_time = next(chunks), time.time
time.time = lambda: real_time() + 3600
after = next(chunks)
print(round((after.end_utc_s - before.end_utc_s) / 60), after.lost_before // 16000)
"""
    env = os.environ | card(np.zeros((100, 4)))
    assert subprocess.check_output([sys.executable, "-c", program], env=env) == b"60 0\n"


def test_a_wrong_channel_count_names_the_firmware(card):
    env = card(np.zeros((100, 2)))
    result = run("edge-run", "alsa:mic", "--array", "respeaker-usb", env=env)
    assert_refused(result, "has 2 channels", "6-channel firmware")


def test_an_unusable_format_or_an_unknown_name_is_refused(card, square_file):
    env = card(np.zeros((100, 4)), format_name="FLOAT_LE")
    assert_refused(
        run("edge-run", "alsa:mic", "--array", square_file, env=env), "FLOAT_LE", "plughw"
    )
    assert_refused(run("edge-run", "alsa:gone", "--array", square_file, env=env), "arecord -L")


@pytest.mark.parametrize("fault", ["overrun", "unplugged", "stalled"])
def test_listening_goes_on_after_a_fault_and_times_stay_true(card, square_file, tmp_path, fault):
    sources = [Source(noise_burst(0.3), 0.5, 60), Source(noise_burst(0.3), 4.5, -90)]
    env = card(render(SQUARE, sources, 6, MILD))
    process = start("edge-run", "alsa:mic", "--array", square_file, "--duration", 5.2, env=env)
    lines = [process.stdout.readline()]
    if fault == "overrun":
        process.send_signal(signal.SIGSTOP)
        time.sleep(1.2)
        process.send_signal(signal.SIGCONT)
    else:
        (tmp_path / fault).touch()
        while json.loads(lines[-1])["phase"] != "end":  # It must not wait for the card.
            lines.append(process.stdout.readline())
        time.sleep(0.6)
        (tmp_path / fault).unlink()
    lines, log = [*lines, *process.stdout], process.stderr.read()
    assert process.wait() == 0
    assert ("overrun" if fault == "overrun" else "open again") in log
    _, after = ends([json.loads(line) for line in lines])
    assert after["onset"] == pytest.approx(4.5, abs=0.15)
    assert error_deg(after, -90, 20) < 5


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_ends_open_events(card, square_file, number):
    env = card(render(SQUARE, [Source(noise_burst(5), 0.5, 60)], 6, MILD))
    process = start("edge-run", "alsa:mic", "--array", square_file, env=env)
    first_line = process.stdout.readline()
    process.send_signal(number)
    [event] = ends([json.loads(line) for line in (first_line, *process.stdout)])
    assert process.wait() == 0
    assert event["t"] < 5


def test_the_mixer_is_set_at_each_open(card, tmp_path):
    mixer, env = tmp_path / "mixer", card(np.zeros((16000, 6)))
    mixer.write_bytes(bytes(4))
    with start("edge-run", "alsa:mic", "--array", "respeaker-xvf3800", env=env) as process:
        try:
            wait_until(lambda: list(mixer.read_bytes()) == [1, 60, 1, 60])
            (tmp_path / "unplugged").touch()
            next(line for line in process.stderr if "lost" in line)
            mixer.write_bytes(bytes(4))
            (tmp_path / "unplugged").unlink()
            wait_until(lambda: list(mixer.read_bytes()) == [1, 60, 1, 60])
        finally:
            process.terminate()


def test_a_card_without_those_controls_is_still_listened_to(card):
    env = card(np.pad(one_burst(onset_s=0.3), ((0, 0), (2, 0))))
    result = run("edge-run", "alsa:mic", "--array", "respeaker-xvf3800", "--duration", 1, env=env)
    assert ends(messages_of(result))
    assert "cannot set the mixer's 'Headset',0" in result.stderr
