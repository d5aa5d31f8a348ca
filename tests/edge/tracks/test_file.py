import os
import time
from contextlib import closing

import pytest

from edge import EdgeError
from edge.tracks.file import TracksFile


def wait_for(condition):
    deadline = time.monotonic() + 20
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_a_pipe_that_nobody_reads_holds_nothing_up(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    tracks = TracksFile(tmp_path / "pipe", live=True)
    for number in range(1100):
        tracks.write(str(number))
    assert "too slow" in tracks.fault
    with (tmp_path / "pipe").open() as pipe:
        wait_for(lambda: not tracks.fault)
        tracks.close()
        assert pipe.read().split()[:1000] == [str(number) for number in range(1000)]


def test_a_full_disk_is_a_fault_live_and_ends_a_run_on_a_recording():
    with closing(TracksFile("/dev/full", live=True)) as tracks:
        tracks.write("{}")
        wait_for(lambda: tracks.fault)
        assert "No space left" in tracks.fault
    with closing(TracksFile("/dev/full")) as tracks, pytest.raises(EdgeError, match="No space"):
        tracks.write("{}")


def test_a_live_file_does_not_grow_without_end(tmp_path, monkeypatch):
    monkeypatch.setattr("edge.tracks.file._LARGEST_BYTES", 10)
    with closing(TracksFile(tmp_path / "tracks", live=True)) as tracks:
        for number in range(10, 20):
            tracks.write(str(number))
    kept = [(tmp_path / name).read_text().split() for name in ("tracks.1", "tracks")]
    assert kept == [["14", "15", "16", "17"], ["18", "19"]]
