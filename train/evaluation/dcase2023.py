"""The location-aware metrics of 2022 and 2023, with the official scorer's quirks."""

from collections.abc import Iterable
from statistics import mean
from typing import Any, NamedTuple

import numpy as np

from train.evaluation.matching import Labels, as_table, match, ratio, seld_score

_SEGMENT_FRAMES = 10
_HIT_DEG = 20


class _Counts(NamedTuple):
    references: float
    hits: float
    misplaced: float
    false: float
    missed: float
    angle_sum_deg: float

    def figures(self) -> dict[str, float]:
        matched = self.hits + self.misplaced
        return {
            "f_score": ratio(self.hits, matched + (self.false + self.missed) / 2),
            "localization_error_deg": self.angle_sum_deg / matched if matched else 180.0,
            "localization_recall": ratio(matched, matched + self.missed),
        }


def score(files: Iterable[tuple[Labels, Labels]], classes: int) -> dict[str, Any]:
    """The top-level scores are the macro ones, which average over absent classes too."""
    totals, errors = np.zeros((classes, len(_Counts._fields))), 0
    for references, predictions in files:
        cells, counts = _compare(as_table(references), as_table(predictions), classes)
        np.add.at(totals, cells % classes, counts)
        _, _, misplaced, false, missed, _ = counts.T
        by_segment = [np.bincount(cells // classes, each) for each in (missed, false + misplaced)]
        errors += int(np.maximum(*by_segment).sum())

    whole = _Counts(*totals.sum(axis=0).tolist())
    figures = [_Counts(*each).figures() for each in totals.tolist()]
    error_rate = ratio(errors, whole.references)
    macro, micro = (
        {"error_rate": error_rate, **each, "seld_score": seld_score(error_rate, *each.values())}
        for each in ({key: mean(f[key] for f in figures) for key in figures[0]}, whole.figures())
    )
    return macro | {
        "macro": macro,
        "micro": micro,
        "by_class": {str(i): f for i, f in enumerate(figures)},
    }


def _compare(
    references: np.ndarray, predictions: np.ndarray, classes: int
) -> tuple[np.ndarray, np.ndarray]:
    """The cells in use, each one class in one segment, and a row of `_Counts` for each."""
    # This drops the last reference frame when its number is a multiple of ten.
    end = -(-references[:, 0].max(initial=0) // _SEGMENT_FRAMES) * _SEGMENT_FRAMES
    true, found = (_Rows(each[each[:, 0] < end], classes) for each in (references, predictions))
    cells = np.union1d(true.cells, found.cells)
    wanted, given = true.most_at_once(cells), found.most_at_once(cells)

    rows, angles_deg = match(true.table, true.groups, found.table, found.groups)
    width = wanted.max(initial=1)
    keys = np.searchsorted(cells, true.cells[rows]) * width + true.tracks[rows]
    tracks, track_of_row = np.unique(keys, return_inverse=True)
    means_deg = np.bincount(track_of_row, angles_deg) / np.bincount(track_of_row)
    hits, misplaced, sums_deg = (
        np.bincount(tracks // width, each, len(cells))
        for each in (means_deg <= _HIT_DEG, means_deg > _HIT_DEG, means_deg)
    )
    # Where no frame has both, the predictions, oddly, count as missed, and nothing is false.
    apart = (wanted > 0) & (given > 0) & (hits + misplaced == 0)
    surplus = np.where(apart, -given, given - wanted)
    false, missed = surplus.clip(0), (-surplus).clip(0)
    return cells, np.column_stack([wanted, hits, misplaced, false, missed, sums_deg])


class _Rows:
    """A group is one class in one frame, and a track is a row's place in its group."""

    def __init__(self, table: np.ndarray, classes: int) -> None:
        self.table = table[np.lexsort((table[:, 1], table[:, 0]))]
        frames, indices = self.table[:, :2].astype(int).T
        self.groups = frames * classes + indices
        self.cells = frames // _SEGMENT_FRAMES * classes + indices
        self.tracks = np.arange(len(table)) - np.searchsorted(self.groups, self.groups)

    def most_at_once(self, cells: np.ndarray) -> np.ndarray:
        most = np.zeros(len(cells), int)
        np.maximum.at(most, np.searchsorted(cells, self.cells), self.tracks + 1)
        return most
