import json
import threading
from contextlib import closing

import numpy as np
import pytest
import soundfile

from edge import EdgeError, Listener
from edge.clips.folder import ClipFolder
from edge.clips.recorder import Clip
from edge.demo.scene import DEMO_ARRAY, render_scene
from firmware_config.array_file import load_array
from tests.support.commands import messages_of, run
from tests.support.events import MILD, SQUARE, array_of, ends, hear, noise_burst, without_identity
from tools.scenes import Source, render

NOISE = Clip(np.random.default_rng(0).normal(size=16000), 16000, [])  # About 30 kB.


def end(number, label="dog"):
    return {"label": label, "time": "2027-01-02T09:14:03.416Z", "id": f"3f9a1c2e-{number}"}


def saved(folder):
    return {str(each.relative_to(folder)) for each in folder.rglob("*") if each.is_file()}


@pytest.mark.parametrize("keep_speech", [False, True])
def test_each_end_names_its_clip_and_only_named_events_have_one_by_default(tmp_path, keep_speech):
    scene = render_scene(load_array(DEMO_ARRAY))
    with Listener(DEMO_ARRAY, clips=ClipFolder(tmp_path, keep_speech=keep_speech)) as listener:
        events = ends(listener.process(scene) + listener.flush())
    assert {"unknown", "siren"} <= {each["label"] for each in events}
    assert saved(tmp_path) == {each["clip"] for each in events} - {None}
    for event in events:
        assert bool(event["clip"]) == (keep_speech or event["label"] not in ("unknown", "speech"))
        if event["clip"]:
            samples, rate_hz = soundfile.read(tmp_path / event["clip"])
            assert event["clip"].startswith(event["label"] + "/")
            assert len(samples) / rate_hz == pytest.approx(
                event["offset"] + 0.3 - max(0, event["onset"] - 1), abs=0.02
            )
    with Listener(DEMO_ARRAY) as listener:
        plain = ends(listener.process(scene) + listener.flush())
    assert without_identity([each | {"clip": None} for each in events]) == without_identity(plain)


def test_a_clip_starts_a_second_early_and_stops_at_the_longest(tmp_path):
    scene = render(SQUARE, [Source(noise_burst(4), 2, 60)], 6, MILD)
    [event] = hear(SQUARE, scene, clips=ClipFolder(tmp_path, keep_speech=True, longest_s=2))
    samples, _ = soundfile.read(tmp_path / event["clip"])
    assert len(samples) == 32000
    assert np.argmax(np.abs(samples) > 0.1) / 16000 == pytest.approx(1, abs=0.1)


def test_the_oldest_go_first_and_what_a_person_has_moved_stays(tmp_path, caplog):
    caplog.set_level("INFO")
    folder = ClipFolder(tmp_path, keep_speech=True, quota_mb=0.2)
    first = tmp_path / folder.save(NOISE, end(0))
    (tmp_path / "unknown").mkdir()
    first.rename(tmp_path / "unknown" / first.name)
    (tmp_path / "dog/mine.flac").write_text("mine")
    first.with_name(f".{first.name}.123").write_text("left by a power cut")
    names = [folder.save(NOISE, end(number)) for number in range(10, 15)]
    folder = ClipFolder(tmp_path, keep_speech=True, quota_mb=0.2)
    names += [folder.save(NOISE, end(number)) for number in range(15, 30)]
    kept = sorted(saved(tmp_path) - {f"unknown/{first.name}", "dog/mine.flac"})
    assert len(saved(tmp_path)) == len(kept) + 2
    assert kept == names[-len(kept) :]
    assert 0.14e6 < sum((tmp_path / each).stat().st_size for each in kept) <= 0.2e6
    assert "clips_quota_mb" in caplog.text


def test_a_label_stays_inside_the_folder(tmp_path):
    name = ClipFolder(tmp_path / "clips", keep_speech=True).save(NOISE, end(1, "../a/b"))
    assert saved(tmp_path) == {f"clips/{name}"}
    assert name.count("/") == 1


def test_a_disk_that_hangs_costs_clips_and_no_time(tmp_path, monkeypatch):
    mended = threading.Event()
    monkeypatch.setattr("os.fsync", lambda _: mended.wait())
    with closing(ClipFolder(tmp_path, keep_speech=True, live=True)) as folder:
        names = [folder.save(NOISE, end(number)) for number in range(30)]
        assert (names[-1], "too slow" in folder.fault) == (None, True)
        assert not list(tmp_path.glob("*/*.flac"))
        mended.set()
    assert saved(tmp_path) == set(names) - {None}
    assert not folder.fault


def test_clips_leave_room_on_the_disk(tmp_path, monkeypatch):
    monkeypatch.setattr("edge.clips.folder._RESERVE_BYTES", 1e18)
    monkeypatch.setattr("edge.clips.folder._RESERVE_SHARE", 1)
    with closing(ClipFolder(tmp_path, keep_speech=True, live=True)) as folder:
        folder.save(NOISE, end(1))
    assert "nearly full" in folder.fault
    assert not saved(tmp_path)


def test_a_file_in_the_folders_place_is_refused_at_once(tmp_path):
    (tmp_path / "clips").touch()
    with pytest.raises(EdgeError, match="cannot be written"):
        Listener(array_of(SQUARE), clips=ClipFolder(tmp_path / "clips"))


def test_edge_run_writes_clips_and_tracks(burst_file, square_file, tmp_path):
    options = "--clips", tmp_path / "clips", "--clip-speech", "--tracks", tmp_path / "tracks.jsonl"
    [event] = ends(messages_of(run("edge-run", burst_file, "--array", square_file, *options)))
    assert saved(tmp_path / "clips") == {event["clip"]}
    blocks = [json.loads(line) for line in (tmp_path / "tracks.jsonl").read_text().splitlines()]
    assert len(blocks) == 46
    assert blocks[22]["tracks"][0]["azimuth"] == pytest.approx(event["azimuth"], abs=5)
