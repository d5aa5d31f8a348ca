"""--csv and --plot."""

import csv
import io

import numpy as np
import pytest
import soundfile

from edge import Listener
from edge.audio.source import Chunk
from edge.recordings.event_csv import COLUMNS, csv_rows
from edge.recordings.outputs import Outputs
from edge.recordings.picture import draw
from edge.recordings.spectrogram import MOST_COLUMNS, Spectrogram
from firmware_config.errors import EdgeError
from tests.support.commands import assert_refused, messages_of, run
from tests.support.events import array_of, ends

EVENT = {
    "id": "a-1",
    "phase": "end",
    "label": "dog",
    "confidence": 0.9,
    "azimuth": -41.5,
    "elevation": None,
    "ambiguity": "cone",
    "level_db": -31.2,
    "onset": 1.0,
    "offset": 2.0,
    "t": 3.0,
    "ended_by": "silence",
    "bearing": None,
    "bearing_sd": None,
    "clip": None,
}


@pytest.fixture
def spectrogram():
    with Listener(array_of([[0, 0, 0]])) as listener:
        return Spectrogram(listener)


def test_the_csv_holds_the_end_of_each_event(tmp_path):
    events = ends(messages_of(run("edge-run", "--demo", "--csv", tmp_path / "new/events.csv")))
    with (tmp_path / "new/events.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert len(rows) >= 5
    assert rows == [
        {key: "" if (value := each.get(key, "demo")) is None else str(value) for key in COLUMNS}
        for each in sorted(events, key=lambda event: event["onset"])
    ]


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", '=A1,"b"\r\n=2'])
def test_text_stays_text_and_numbers_stay_numbers(text):
    rows = io.StringIO(csv_rows(text, [EVENT | {"label": text}]), newline="")
    [row] = csv.DictReader(rows, COLUMNS, quoting=csv.QUOTE_NONNUMERIC)
    assert row["file"] == row["label"] == f"'{text}"
    assert (row["azimuth"], row["elevation"], row["level_db"]) == (-41.5, "", -31.2)


@pytest.mark.parametrize(
    ("csv_name", "plot_name", "several", "cause"),
    [
        ("other.wav", None, False, "ends in .csv"),
        (None, "other.wav", False, "name a .png"),
        ("sub/../audio.csv", None, False, "also an input"),
        ("audio.csv/events.csv", None, False, "cannot be written"),
        ("sub.csv", None, False, "not a plain file"),
        (None, "all.png", True, "a folder"),
        (None, "audio.csv", True, "cannot be written"),
    ],
)
def test_outputs_are_checked_before_the_work(tmp_path, csv_name, plot_name, several, cause):
    inputs = [tmp_path / "audio.csv"]
    inputs[0].touch()
    (tmp_path / "sub.csv").mkdir()
    paths = [name and tmp_path / name for name in (csv_name, plot_name)]
    with pytest.raises(EdgeError, match=cause):
        Outputs(*paths, inputs * several, inputs)


def test_a_recording_that_cannot_be_read_leaves_the_old_csv(tmp_path):
    soundfile.write(tmp_path / "mono.wav", np.zeros(100), 16000)
    (tmp_path / "events.csv").write_text("old")
    assert_refused(
        run("edge-run", tmp_path, "--array", "tau-mic", "--csv", tmp_path / "events.csv")
    )
    assert (tmp_path / "events.csv").read_text() == "old"


def test_a_card_needs_a_duration_for_its_csv(tmp_path):
    result = run("edge-run", "alsa:mic", "--array", "tau-mic", "--csv", tmp_path / "events.csv")
    assert_refused(result, "--duration")


def test_a_long_spectrogram_stays_small_and_keeps_a_click_in_its_place(spectrogram):
    for second in range(100):
        samples = np.zeros((16000, 1))
        samples[8000] = second == 30
        spectrogram.add(Chunk(samples, lost_before=16000 * 3500 * (second == 50)))
    columns_db = spectrogram.columns_db
    assert MOST_COLUMNS / 2 <= len(columns_db) <= MOST_COLUMNS
    column_s = spectrogram.duration_s / len(columns_db)
    assert 3600 <= spectrogram.duration_s < 3600 + column_s
    assert columns_db.max(axis=1).argmax() == 30.5 // column_s


def test_a_track_breaks_where_it_passes_the_back_and_labels_are_not_formulas(spectrogram):
    event = EVENT | {"label": r"_$\frac$"}
    messages = [event | {"phase": "start", "azimuth": 178, "t": 1.5}, event | {"azimuth": -179}]
    figure = draw(r"$\frac$.wav", spectrogram, messages)
    figure.savefig(io.BytesIO())
    _, labels, azimuth = figure.axes
    assert [each.get_text() for each in labels.get_yticklabels()] == [event["label"]]
    np.testing.assert_equal(
        azimuth.lines[0].get_xydata(), [[1, 178], [1.5, 178], [np.nan] * 2, [2, -179], [np.nan] * 2]
    )


def test_the_picture_has_compass_bearings_and_marks_a_sound_that_went_on(spectrogram):
    unlocated = EVENT | {"id": "a-2", "azimuth": None, "offset": 2.5, "ended_by": "gap"}
    _, labels, _, bearing = draw("a", spectrogram, [EVENT | {"bearing": 350}, unlocated]).axes
    assert labels.lines[0].get_xydata().tolist() == [[2.5, 0]]
    assert set(bearing.lines[0].get_ydata()[:2]) == {350}


def test_silence_can_be_drawn(spectrogram):
    _, labels = draw("silence", spectrogram, []).axes
    assert labels.get_yticklabels()[0].get_text() == "no events"
