"""golden_metrics holds synthetic label files, and the official scorers' results for them."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from firmware_config.errors import EdgeError
from tests.support.commands import assert_refused, run
from train.evaluation import dcase2019, dcase2023
from train.evaluation.files import paired_files
from train.evaluation.matching import assign
from train.sets.labels import (
    Label,
    read_frames,
    read_tau_predictions,
    read_tau_spans,
    tau_labels,
)

GOLDEN = Path(__file__).with_name("golden_metrics")
EXPECTED = json.loads((GOLDEN / "expected.json").read_text())
HEADER = "sound_event_recording,start_time,end_time,ele,azi,dist\n"


def read_tau_reference(path):
    return tau_labels(read_tau_spans(path))


def assert_equal_scores(found, expected):
    for key in expected.keys() - {"counts"}:
        assert found[key] == pytest.approx(expected[key], abs=1e-3 if "deg" in key else 1e-5), key


def cases(year):
    return sorted(path.stem for path in (GOLDEN / year / "ref").iterdir())


def evaluate(folder, year, predictions="pred"):
    folders = ["--reference", folder / "ref", "--predictions", folder / predictions]
    return run("edge-eval", *folders, "--metrics", year)


@pytest.mark.parametrize("case", cases("dcase2019"))
def test_2019_equals_the_official_scorer(case):
    reference, predictions = (GOLDEN / f"dcase2019/{each}/{case}.csv" for each in ("ref", "pred"))
    scores = dcase2019.score([(read_tau_reference(reference), read_tau_predictions(predictions))])
    assert_equal_scores(scores, EXPECTED["dcase2019"][case])


@pytest.mark.parametrize("form", ["pred", "pred_cartesian"])
@pytest.mark.parametrize("case", cases("dcase2023"))
def test_2023_equals_the_official_scorer(case, form):
    labels = [read_frames(GOLDEN / f"dcase2023/{each}/{case}.csv", 13) for each in ("ref", form)]
    scores = dcase2023.score([labels], 13)
    for mode in ("macro", "micro"):
        assert_equal_scores(scores[mode], EXPECTED["dcase2023_segment"][case][mode])


def test_the_command_pools_all_files():
    scores = json.loads(evaluate(GOLDEN / "dcase2019", "dcase2019").stdout)
    assert_equal_scores(scores, EXPECTED["dcase2019"]["ALL_POOLED"])
    scores = json.loads(evaluate(GOLDEN / "dcase2023", "dcase2023", "pred_cartesian").stdout)
    assert_equal_scores(scores, EXPECTED["dcase2023_segment"]["ALL_POOLED"]["macro"])


def test_accuracy_counts_a_missed_direction_as_wrong():
    references = [Label(frame, 0, 0, 0) for frame in range(4)]
    predictions = [Label(frame, 0, azimuth, 0) for frame, azimuth in enumerate([5, -9, 14])]
    accuracy = dcase2019.score([(references, predictions)])["accuracy_within_deg"]
    assert accuracy == {"5": 0.25, "10": 0.5, "15": 0.75}


@pytest.mark.parametrize("side", ["ref", "pred"])
def test_a_missing_file_is_named(tmp_path, side):
    folder = shutil.copytree(GOLDEN / "dcase2019", tmp_path / "copy")
    (folder / side / "misses.csv").unlink()
    assert_refused(evaluate(folder, "dcase2019"), "misses.csv", "no partner")


def test_a_spreadsheets_copy_reads_the_same(tmp_path):
    original = GOLDEN / "dcase2019/ref/overlap.csv"
    text = original.read_text().replace("\n", ",,\r\n") + ",,,,,,,\r\n"
    (tmp_path / "copy.csv").write_bytes(text.encode("utf-8-sig"))
    assert read_tau_reference(tmp_path / "copy.csv") == read_tau_reference(original)


@pytest.mark.parametrize(
    ("read", "text", "cause"),
    [
        (read_tau_reference, HEADER + "bark,0,1,0,0,1", "line 2: unknown class 'bark'"),
        (read_tau_reference, "knock,0,1,0,0,1", "line 1: the first line must name"),
        (read_tau_reference, HEADER + "knock,2,1,0,0,1", "line 2: times must run forward"),
        (read_tau_predictions, "0,0,0,0\n0,11,0,0", "line 2: unknown class 11"),
        (read_tau_predictions, "0;0;0", "line 1: needs 4 values"),
        (read_tau_predictions, "0,0,nan,0", "line 1: has a value that is not finite"),
        (lambda path: read_frames(path, 13), "0,0,0,1,0,0", "line 1: the last three columns"),
        (lambda path: read_frames(path, 13), "0,0,0,10,0\n1,0,0,10,0,5", "line 2: needs 5"),
    ],
)
def test_a_bad_row_is_named(tmp_path, read, text, cause):
    (tmp_path / "labels.csv").write_text(text)
    with pytest.raises(EdgeError, match=f"labels.csv, {cause}"):
        read(tmp_path / "labels.csv")


def test_six_cartesian_columns_are_recognised(tmp_path):
    (tmp_path / "labels.csv").write_text("3,1,0,0,0.5,0.5")
    assert read_frames(tmp_path / "labels.csv", 13) == [pytest.approx((3, 1, 90, 45))]


def test_four_columns_are_frame_class_and_angles(tmp_path):
    (tmp_path / "labels.csv").write_text("3,1,-120,15\n")
    assert read_frames(tmp_path / "labels.csv", 13) == [(3, 1, -120, 15)]


def test_one_folds_predictions_are_scored_against_all_references(tmp_path):
    names = ["split1_ir0_ov1_1", "split1_ir0_ov1_2", "split2_ir0_ov1_1"]
    for side, count in (("ref", 3), ("pred", 2)):
        (tmp_path / side).mkdir()
        for name in names[:count]:
            shutil.copy(GOLDEN / f"dcase2019/{side}/misses.csv", tmp_path / side / f"{name}.csv")
    scores = json.loads(evaluate(tmp_path, "dcase2019").stdout)
    assert scores["files"] == 2
    assert_equal_scores(scores, EXPECTED["dcase2019"]["misses"])
    (tmp_path / f"pred/{names[1]}.csv").unlink()
    with pytest.raises(EdgeError, match=f"{names[1]}.csv: has no partner"):
        paired_files(tmp_path / "ref", tmp_path / "pred")


def test_the_matcher_makes_the_most_pairs_and_none_that_is_barred():
    rows, columns = assign(np.array([[1, 9, np.inf], [2, np.inf, np.inf], [np.inf] * 3]))
    assert (rows.tolist(), columns.tolist()) == ([0, 1], [1, 0])
