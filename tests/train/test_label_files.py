"""Label files with the slips that people and spreadsheets make."""

import os

import numpy as np
import pytest
import soundfile

from firmware_config.array_file import load_array
from firmware_config.errors import EdgeError
from train.evaluation.files import paired_files
from train.sets.directions import read_direction_set
from train.sets.labels import files_by_stem, read_tau_predictions, read_tau_spans

HEADER = "sound_event_recording,start_time,end_time,ele,azi,notes\n"


@pytest.mark.parametrize(
    ("read", "text", "cause"),
    [
        (read_tau_predictions, "999;0;0;0\n1.000;0;0;0", "line 2: 1.000 could be decimals or"),
        (read_tau_spans, HEADER + 'knock,"1,234","1,240",0,0,', "line 2: 1,234 could be decimals"),
        (read_tau_predictions, "frame,class,azimuth,elevation", "line 1: 'frame' is not a number"),
        (read_tau_predictions, "0,0,,0", "line 1: a number is missing"),
        (read_tau_spans, HEADER + 'knock,0,1,0,0,"loud\nknock,2,3,0,0,\n', "line 2: .* quotes"),
        (read_tau_spans, HEADER + "knock,0,1,10,1", "line 2: needs 6 values, and has 5"),
        (read_tau_spans, HEADER.replace("ele", "azi"), "line 1: .* has azi twice"),
    ],
)
def test_a_row_with_two_readings_or_none_is_named(tmp_path, read, text, cause):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(EdgeError, match=f"a.csv, {cause}"):
        read(tmp_path / "a.csv")


@pytest.mark.parametrize("text", ["1.000,2.000,30.000,0.000", "sep=;\n1;2;30,000;0", "1,\t2, 30,0"])
def test_other_spellings_of_a_row(tmp_path, text):
    (tmp_path / "a.csv").write_text(text)
    assert read_tau_predictions(tmp_path / "a.csv") == [(1, 2, 30, 0)]


def test_an_accent_may_be_stored_apart_from_its_letter(tmp_path):
    (tmp_path / "a.csv").write_text(HEADER + "sire\u0300ne,0,1,0,0,", encoding="utf-8")
    assert read_tau_spans(tmp_path / "a.csv", ["dog", "sirène"])[0, 2] == 1


def test_another_encoding_or_too_large_a_file_is_named(tmp_path):
    (tmp_path / "a.csv").write_text(HEADER, encoding="utf-16")
    with pytest.raises(EdgeError, match="save it as UTF-8"):
        read_tau_spans(tmp_path / "a.csv")
    (tmp_path / "a.csv").write_text(HEADER)
    os.truncate(tmp_path / "a.csv", 1 << 30)
    with pytest.raises(EdgeError, match="larger than 64 MB"):
        read_tau_spans(tmp_path / "a.csv")


def test_a_reference_of_blank_lines_is_empty(tmp_path):
    (tmp_path / "a.csv").write_text("\r\n", encoding="utf-8-sig")
    with pytest.raises(EdgeError, match="is empty"):
        paired_files(tmp_path, tmp_path)


def test_an_editors_hidden_copies_are_ignored(tmp_path):
    (tmp_path / ".backup").mkdir()
    for name in ("a.csv", "._a.csv", ".backup/a.csv"):
        (tmp_path / name).touch()
    assert files_by_stem(tmp_path, ".csv") == {"a": tmp_path / "a.csv"}


def test_directions_take_a_windows_path_and_each_recording_once(tmp_path):
    (tmp_path / "left").mkdir()
    soundfile.write(tmp_path / "left/a.wav", np.random.default_rng(0).random((16000, 4)), 16000)
    listing, array = tmp_path / "directions.csv", load_array("tau-mic")
    listing.write_text("File;Azimuth;Elevation\nleft\\a.wav;90,5;0\n")
    assert read_direction_set(tmp_path, array).split("test")[0].spans[0, 3] == 90.5
    listing.write_text(listing.read_text() + "left/a.wav;0;0\n")
    with pytest.raises(EdgeError, match=r"line 3: .* listed twice"):
        read_direction_set(tmp_path, array)
