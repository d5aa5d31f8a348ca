import os
import pty
import subprocess
import sys

import numpy as np
import pytest
import soundfile

from tests.support.commands import assert_refused, command_line, messages_of, run
from tests.support.events import ends, error_deg


def test_a_file_gives_json_lines(burst_file, square_file):
    result = run("edge-run", burst_file, "--array", square_file)
    [event] = ends(messages_of(result))
    assert error_deg(event, 60, 20) < 5
    assert "Back end:" in result.stderr


def test_a_config_file_holds_the_options(burst_file, square_file, tmp_path):
    config = tmp_path / "device.toml"
    config.write_text('source = "burst.wav"\narray = "square.toml"\nname = "gate"\nduration = 1.25')
    [event] = ends(messages_of(run("edge-run", "--config", config)))
    assert (event["device"], event["t"]) == ("gate", 1.25)


def test_the_demo_needs_only_the_device_runtime():
    heavy = ["torch", "scipy", "onnx", "matplotlib", "alsaaudio"]
    program = f"import sys; sys.modules.update(dict.fromkeys({heavy}))\n"
    program += "from edge.commands.run import main; main()"
    result = subprocess.run(
        [sys.executable, "-c", program, "--demo"], capture_output=True, text=True
    )
    assert len(ends(messages_of(result))) == 5
    assert "played" in result.stderr


def test_a_terminal_gets_a_table(burst_file, square_file):
    ours, theirs = pty.openpty()
    subprocess.run(
        command_line("edge-run", burst_file, "--array", square_file), stdout=theirs, check=True
    )
    heading, first_row = os.read(ours, 10000).decode().splitlines()[:2]
    assert "azimuth" in heading
    assert "start" in first_row
    assert "°" in first_row


def test_a_closed_pipe_is_no_traceback():
    with subprocess.Popen(
        command_line("edge-run", "--demo"), stdout=-1, stderr=-1, text=True
    ) as process:
        process.stdout.close()
        assert "Traceback" not in process.stderr.read()


def test_silent_microphones_are_pointed_out(tmp_path):
    audio = np.zeros((32000, 6))
    audio[:, 0] = np.random.default_rng(0).uniform(-0.5, 0.5, 32000)
    soundfile.write(tmp_path / "zeros.wav", audio, 16000)
    result = run("edge-run", tmp_path / "zeros.wav", "--array", "respeaker-usb")
    assert messages_of(result) == []
    assert "only zeros" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "no SOURCE"),
        (["{wav}"], "no array"),
        (["missing.wav", "--array", "tau-mic"], "missing.wav: no such file"),
        (["{wav}", "--array", "uma-16"], "has 4 channels"),
        (["{wav}", "--array", "tau-mic", "--model", "nowhere"], "edge-export"),
        (["{wav}", "--array", "tau-mic", "--precision", "fp8"], "precision"),
        (["{wav}", "--array", "tau-mic", "--duration", "-1"], "duration"),
        (["--tracks", "{wav}", "other.wav", "--array", "tau-mic"], "tracks.jsonl"),
        (["{wav}", "--demo"], "leave out SOURCE"),
    ],
)
def test_bad_input_gets_one_message(burst_file, arguments, cause):
    assert_refused(run("edge-run", *(each.format(wav=burst_file) for each in arguments)), cause)


def test_a_mono_file_needs_no_array(burst_file, tmp_path):
    audio, rate_hz = soundfile.read(burst_file)
    soundfile.write(tmp_path / "mono.wav", audio[:, 0], rate_hz)
    [event] = ends(messages_of(run("edge-run", tmp_path / "mono.wav")))
    assert (event["azimuth"], event["elevation"]) == (None, None)
