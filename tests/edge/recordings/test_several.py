"""edge-run on several recordings."""

import json
import os
import pty
import shutil
import signal
import subprocess
from contextlib import suppress

import numpy as np
import pytest
import soundfile

from edge.recordings.find import find_recordings
from firmware_config.errors import EdgeError
from tests.support.broker import wait_until, without_repeats
from tests.support.commands import assert_refused, command_line, messages_of, run, start
from tests.support.events import one_burst


def without(keys, messages):
    return [{key: each[key] for key in each.keys() - keys} for each in messages]


def test_a_folder_gives_each_files_own_events_in_spite_of_bad_and_stray_files(
    burst_file, square_file, tmp_path
):
    folder = tmp_path / "site"
    (folder / "day 2").mkdir(parents=True)
    good = [folder / "b.WAV", folder / "day 2/é.wav", folder / "e.flac"]
    shutil.copy(burst_file, good[0])
    shutil.copy(burst_file, good[1])
    soundfile.write(good[2], one_burst().repeat(2, axis=0), 32000)
    (folder / "a.wav").write_text("not audio")
    soundfile.write(folder / "c.wav", np.zeros((100, 2)), 16000)
    soundfile.write(folder / "d.flac", np.tile(one_burst(), (4, 1)), 16000)
    os.truncate(folder / "d.flac", (folder / "d.flac").stat().st_size * 2 // 3)
    (folder / "notes.txt").write_text("windy")
    (folder / "._b.WAV").write_text("from a Mac")
    outputs = "--csv", tmp_path / "events.csv", "--plot", tmp_path / "pictures"

    result = run("edge-run", folder, "--array", square_file, *outputs)

    assert result.returncode == 2
    assert "error: 3 of 6 recordings" in result.stderr
    for words in ("a.wav: cannot be read", "c.wav: has 2 channels", "d.flac: damaged", "[6/6]"):
        assert words in result.stderr
    messages = [json.loads(line) for line in result.stdout.splitlines()]
    assert [each["seq"] for each in messages] == list(range(len(messages)))
    alone = messages_of(run("edge-run", burst_file, "--array", square_file))
    assert "file" not in alone[0]
    for path in good[:2]:
        own = [each for each in messages if each["file"] == str(path)]
        assert without({"id", "time", "seq", "file"}, own) == without({"id", "time", "seq"}, alone)
    rows = (tmp_path / "events.csv").read_text(encoding="utf-8").splitlines()[1:]
    assert [row.split(",")[0] for row in rows] == [f'"{path}"' for path in good]
    pictures = sorted((tmp_path / "pictures").rglob("*.png"))
    assert pictures == [tmp_path / f"pictures/{path.relative_to(folder)}.png" for path in good]


def test_a_fault_that_is_no_files_own_stops_the_run(burst_file, tmp_path):
    result = run("edge-run", burst_file, tmp_path, "--array", "tau-mic", "--model", "nowhere")
    assert_refused(result, "nowhere")


def test_a_broker_that_is_away_stops_nothing_and_gets_every_file_later(
    burst_file, square_file, broker, tmp_path
):
    second, csv = shutil.copy(burst_file, tmp_path / "2.wav"), tmp_path / "events.csv"
    arguments = "edge-run", burst_file, second, "--array", square_file, "--mqtt", broker.url
    offline = run(*arguments, "--csv", csv)
    waiting = [json.loads(line) for line in offline.stdout.splitlines()]
    assert offline.returncode == 2
    assert f"{len(waiting)} messages wait" in offline.stderr
    assert {each["file"] for each in waiting} == {str(burst_file), str(second)}
    rows = csv.read_text().splitlines()[1:]
    assert [row.split(",")[0] for row in rows] == [f'"{burst_file}"', f'"{second}"']

    broker.start()
    events, availability = map(broker.subscribe, ["edge/+/events", "edge/+/availability"])
    printed = messages_of(run(*arguments))
    wait_until(lambda: without_repeats(events) == waiting + printed)
    wait_until(lambda: [each.payload for each in availability] == [b"online", b"offline"])


def test_ctrl_c_stops_the_whole_run_and_keeps_the_rows_so_far(burst_file, square_file, tmp_path):
    second, csv = shutil.copy(burst_file, tmp_path / "second.wav"), tmp_path / "events.csv"
    arguments = burst_file, second, "--array", square_file, "--csv", csv, "--view", 0
    with start("edge-run", *arguments, tmp_path / "never.wav") as process:
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
        _, errors = process.communicate()
    assert process.returncode == 0
    assert "never.wav" not in errors
    assert str(burst_file) in csv.read_text()


def test_a_terminal_gets_a_bar_and_a_pipe_still_gets_the_results(burst_file, square_file):
    ours, theirs = pty.openpty()
    command = command_line("edge-run", burst_file, "--array", square_file, "--view", 0)
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=theirs, env=os.environ | {"TERM": "xterm"}
    ) as process:
        os.close(theirs)
        shown = b""
        with suppress(OSError):  # How a terminal tells that the other side has closed.
            while part := os.read(ours, 10000):
                shown += part
        assert json.loads(process.stdout.readlines()[-1])["phase"] == "end"
    assert b"burst.wav" in shown
    assert b"100%" in shown


def test_a_table_names_the_file_in_each_row(burst_file, square_file, tmp_path):
    shutil.copy(burst_file, tmp_path / os.fsdecode(b"\x1b[2J\xff.wav"))
    ours, theirs = pty.openpty()
    command = command_line("edge-run", ".", "--array", square_file)
    subprocess.run(command, stdout=theirs, cwd=tmp_path, check=True)
    heading, *rows = os.read(ours, 10000).decode().splitlines()
    assert heading.endswith("file")
    assert {row.split()[-1] for row in rows} == {r"\x1b[2J\xff.wav", "burst.wav"}


def test_each_recording_is_taken_once(burst_file, tmp_path):
    (tmp_path / "loop").symlink_to(tmp_path)
    (tmp_path / "link.wav").symlink_to(burst_file)
    assert find_recordings([str(burst_file), str(tmp_path)]) == [burst_file]


def test_a_files_name_cannot_open_a_card(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "alsa:mic.wav").touch()
    assert find_recordings(["."]) == [tmp_path / "alsa:mic.wav"]


def test_sources_that_are_no_recordings_are_refused(tmp_path):
    with pytest.raises(EdgeError, match="no audio files"):
        find_recordings([str(tmp_path)])
    with pytest.raises(EdgeError, match="only SOURCE"):
        find_recordings(["a.wav", "alsa:mic"])


def test_the_clips_of_an_earlier_run_are_not_taken_for_recordings(
    burst_file, square_file, tmp_path
):
    folder = tmp_path / "site"
    (folder / "clips/dog").mkdir(parents=True)
    shutil.copy(burst_file, folder / "a.wav")
    soundfile.write(folder / "clips/dog/earlier.flac", np.zeros(16000), 16000)
    result = run("edge-run", folder, "--array", square_file, "--clips", folder / "clips")
    assert {each["file"] for each in messages_of(result)} == {str(folder / "a.wav")}
