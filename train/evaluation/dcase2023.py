"""The location-aware metrics of 2022 and 2023, with the official scorer's quirks."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import astuple, dataclass
from statistics import mean
from typing import Any

from train.evaluation.labels import Label
from train.evaluation.matching import by_frame, match, ratio, seld_score

_SEGMENT_FRAMES = 10
_HIT_DEG = 20


@dataclass
class _Counts:
    references: int = 0
    hits: int = 0
    misplaced: int = 0
    false: int = 0
    missed: int = 0
    angle_sum_deg: float = 0.0

    def figures(self) -> dict[str, float]:
        matched = self.hits + self.misplaced
        return {
            "f_score": ratio(self.hits, matched + (self.false + self.missed) / 2),
            "localization_error_deg": self.angle_sum_deg / matched if matched else 180.0,
            "localization_recall": ratio(matched, matched + self.missed),
        }


def score(files: Iterable[tuple[list[Label], list[Label]]], classes: int) -> dict[str, Any]:
    """The top-level scores are the macro ones, which average over absent classes too."""
    by_class: list[list[_Counts]] = [[] for _ in range(classes)]
    errors = 0
    for references, predictions in files:
        # This drops the last reference frame when its number is a multiple of ten.
        segments = -(-max((label.frame for label in references), default=0) // _SEGMENT_FRAMES)
        true, found = _cells(references, segments), _cells(predictions, segments)
        missed, false = Counter[int](), Counter[int]()
        for cell in true.keys() | found.keys():
            segment, class_index = cell
            counts = _compare(true[cell], found[cell])
            by_class[class_index].append(counts)
            missed[segment] += counts.missed
            false[segment] += counts.false + counts.misplaced
        errors += (missed | false).total()  # In each segment, the greater of the two.

    totals = [_total(each) for each in by_class]
    whole, figures = _total(totals), [each.figures() for each in totals]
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


def _cells(labels: list[Label], segments: int) -> dict[tuple[int, int], list[Label]]:
    cells = defaultdict(list)
    for label in labels:
        if label.frame < segments * _SEGMENT_FRAMES:
            cells[label.frame // _SEGMENT_FRAMES, label.class_index].append(label)
    return cells


def _compare(references: list[Label], predictions: list[Label]) -> _Counts:
    """One class in one segment. A track is a row's place among that class's rows in its frame."""
    true, found = by_frame(references), by_frame(predictions)
    wanted, given = (max(map(len, each.values()), default=0) for each in (true, found))
    tracks = defaultdict(list)
    for frame in true.keys() & found.keys():
        for track, angle_deg in match(true[frame], found[frame]):
            tracks[track].append(angle_deg)
    if wanted and given and not tracks:
        return _Counts(wanted, missed=given)  # The predictions, oddly, and nothing is false.
    angles_deg = [mean(each) for each in tracks.values()]
    hits = sum(angle <= _HIT_DEG for angle in angles_deg)
    surplus = given - wanted
    return _Counts(
        wanted, hits, len(tracks) - hits, max(surplus, 0), max(-surplus, 0), sum(angles_deg)
    )


def _total(counts: list[_Counts]) -> _Counts:
    return _Counts(*map(sum, zip(*map(astuple, counts), strict=True)))
