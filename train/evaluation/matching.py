"""What the scorers of both years share."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from edge.localize.geometry import angle_deg, unit_vector
from train.evaluation.labels import Label

WITHIN_DEG = (5, 10, 15)


class Match(NamedTuple):
    reference_index: int
    angle_deg: float


def by_frame(labels: Iterable[Label]) -> dict[int, list[Label]]:
    frames = defaultdict(list)
    for label in labels:
        frames[label.frame].append(label)
    return dict(frames)


def match(references: list[Label], predictions: list[Label]) -> list[Match]:
    """The pairing with the least total angle."""
    true, found = (unit_vector(*np.array(each)[:, 2:].T) for each in (references, predictions))
    angles = angle_deg(true, found)
    pairs = zip(*linear_sum_assignment(angles), strict=True)
    return [Match(int(row), float(angles[row, column])) for row, column in pairs]


def ratio(part: float, whole: float) -> float:
    return part / whole if whole else 0.0


def seld_score(error_rate: float, f_score: float, error_deg: float, recall: float) -> float:
    return (error_rate + 1 - f_score + error_deg / 180 + 1 - recall) / 4
