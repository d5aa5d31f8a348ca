"""The 2019 metrics, with the official scorer's quirks. They score naming and locating apart."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from train.evaluation.matching import WITHIN_DEG, Labels, as_table, match, ratio, seld_score
from train.sets.labels import TAU_CLASSES, TAU_FRAMES

_SEGMENT_FRAMES = 50


def score(
    files: Iterable[tuple[Labels, Labels]],
    classes: Sequence[str] = TAU_CLASSES,
    round_first: bool = False,
) -> dict[str, Any]:
    """Counts are pooled over the (references, predictions) of all files, and then divided.

    With `round_first`, the official figures are those of the output files that we would write.
    """
    true, found, right = Counter[int](), Counter[int](), Counter[int]()
    errors = frames = miscounted = gridded_count = exact_count = reference_count = 0
    gridded_deg = exact_deg = 0.0
    within = Counter[int]()
    for labels in files:
        references, predictions = map(as_table, labels)
        wanted, given = _segments(references), _segments(predictions)
        for counter, pairs in ((true, wanted), (found, given), (right, wanted & given)):
            counter.update(class_index for _, class_index in pairs)
        missed, false = (Counter(s for s, _ in each) for each in (wanted - given, given - wanted))
        errors += (missed | false).total()  # In each segment, the greater of the two.

        references = _on_grid(references)
        gridded = _on_grid(rounded(predictions) if round_first else predictions)
        both = np.concatenate([references[:, 0], gridded[:, 0]]).astype(int)
        signs = np.repeat([1, -1], [len(references), len(gridded)])
        miscounted += int(np.count_nonzero(np.bincount(both, signs)))
        gridded_deg += float(_angles(references, gridded).sum())
        angles_deg = _angles(references, predictions)
        exact_deg += float(angles_deg.sum())
        within.update({limit: int((angles_deg <= limit + 1e-6).sum()) for limit in WITHIN_DEG})
        frames, reference_count = frames + TAU_FRAMES, reference_count + len(references)
        gridded_count, exact_count = gridded_count + len(gridded), exact_count + len(predictions)

    error_rate = ratio(errors, true.total())
    f_score = ratio(2 * right.total(), true.total() + found.total())
    frame_recall = 1 - ratio(miscounted, frames)
    # Divided by all predictions, so unmatched ones lower the error.
    error_deg = gridded_deg / gridded_count if gridded_count else None
    return {
        "error_rate": error_rate,
        "f_score": f_score,
        "doa_error_deg": error_deg,
        "frame_recall": frame_recall,
        "seld_score": None
        if error_deg is None
        else seld_score(error_rate, f_score, error_deg, frame_recall),
        "unofficial_doa_error_without_grid_deg": exact_deg / exact_count if exact_count else None,
        "accuracy_within_deg": {
            str(limit): ratio(within[limit], reference_count) for limit in WITHIN_DEG
        },
        "f_score_by_class": {
            classes[each]: 2 * right[each] / (true[each] + found[each])
            for each in sorted(true | found)
        },
    }


def rounded(table: np.ndarray) -> np.ndarray:
    """To the nearest point of the grid."""
    azimuth, elevation = table[:, 2:].round(-1).T
    return np.column_stack([table[:, :2], (azimuth + 180) % 360 - 180, elevation])


def _segments(table: np.ndarray) -> set[tuple[int, int]]:
    """The (segment, class) pairs that are active. A segment's last frame is never looked at."""
    frames, classes = table[(table[:, 0] + 1) % _SEGMENT_FRAMES > 0, :2].astype(int).T
    return set(zip((frames // _SEGMENT_FRAMES).tolist(), classes.tolist(), strict=True))


def _on_grid(table: np.ndarray) -> np.ndarray:
    """Clipped, not wrapped, and rounded down to 10 degrees. Rows that become equal count once."""
    angles = table[:, 2:].clip([-180, -40], [170, 40]) // 10 * 10
    return np.unique(np.column_stack([table[:, :2], angles]), axis=0)


def _angles(references: np.ndarray, predictions: np.ndarray) -> np.ndarray:
    return match(references, references[:, 0], predictions, predictions[:, 0])[1]
