"""The 2019 metrics, with the official scorer's quirks. They score naming and locating apart."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from train.evaluation.labels import TAU_CLASSES, TAU_FRAMES, Label
from train.evaluation.matching import WITHIN_DEG, by_frame, match, ratio, seld_score

_SEGMENT_FRAMES = 50


def score(
    files: Iterable[tuple[list[Label], list[Label]]],
    classes: Sequence[str] = TAU_CLASSES,
    round_first: bool = False,
) -> dict[str, Any]:
    """Counts are pooled over the (references, predictions) of all files, and then divided.

    With `round_first`, the official figures are those of the output files that we would write.
    """
    true, found, right = Counter[int](), Counter[int](), Counter[int]()
    errors = frames = miscounted = gridded_count = exact_count = reference_count = 0
    gridded_deg: list[float] = []
    exact_deg: list[float] = []
    for references, predictions in files:
        wanted, given = _segments(references), _segments(predictions)
        for counter, pairs in ((true, wanted), (found, given), (right, wanted & given)):
            counter.update(class_index for _, class_index in pairs)
        missed, false = (Counter(s for s, _ in each) for each in (wanted - given, given - wanted))
        errors += (missed | false).total()  # In each segment, the greater of the two.

        references = _on_grid(references)
        gridded = _on_grid(rounded(predictions) if round_first else predictions)
        per_frame = [Counter(label.frame for label in each) for each in (references, gridded)]
        miscounted += len((per_frame[0] - per_frame[1]) | (per_frame[1] - per_frame[0]))
        gridded_deg += _angles(references, gridded)
        exact_deg += _angles(references, predictions)
        frames, reference_count = frames + TAU_FRAMES, reference_count + len(references)
        gridded_count, exact_count = gridded_count + len(gridded), exact_count + len(predictions)

    error_rate = ratio(errors, true.total())
    f_score = ratio(2 * right.total(), true.total() + found.total())
    frame_recall = 1 - ratio(miscounted, frames)
    # Divided by all predictions, so unmatched ones lower the error.
    error_deg = sum(gridded_deg) / gridded_count if gridded_count else None
    return {
        "error_rate": error_rate,
        "f_score": f_score,
        "doa_error_deg": error_deg,
        "frame_recall": frame_recall,
        "seld_score": None
        if error_deg is None
        else seld_score(error_rate, f_score, error_deg, frame_recall),
        "unofficial_doa_error_without_grid_deg": sum(exact_deg) / exact_count
        if exact_count
        else None,
        "accuracy_within_deg": {
            str(limit): ratio(sum(angle <= limit + 1e-6 for angle in exact_deg), reference_count)
            for limit in WITHIN_DEG
        },
        "f_score_by_class": {
            classes[each]: 2 * right[each] / (true[each] + found[each])
            for each in sorted(true | found)
        },
    }


def rounded(labels: list[Label]) -> list[Label]:
    """To the nearest point of the grid."""
    return [
        Label(frame, index, (round(azimuth, -1) + 180) % 360 - 180, round(elevation, -1))
        for frame, index, azimuth, elevation in labels
    ]


def _segments(labels: list[Label]) -> set[tuple[int, int]]:
    """The (segment, class) pairs that are active. A segment's last frame is never looked at."""
    return {
        (label.frame // _SEGMENT_FRAMES, label.class_index)
        for label in labels
        if (label.frame + 1) % _SEGMENT_FRAMES
    }


def _on_grid(labels: list[Label]) -> list[Label]:
    """Clipped, not wrapped, and rounded down to 10 degrees. Rows that become equal count once."""
    gridded = (
        Label(
            frame,
            index,
            min(max(azimuth, -180), 170) // 10 * 10,
            min(max(elevation, -40), 40) // 10 * 10,
        )
        for frame, index, azimuth, elevation in labels
    )
    return list(dict.fromkeys(gridded))


def _angles(references: list[Label], predictions: list[Label]) -> list[float]:
    true, found = by_frame(references), by_frame(predictions)
    return [each.angle_deg for f in true.keys() & found.keys() for each in match(true[f], found[f])]
