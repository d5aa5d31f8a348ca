"""Pair what was found with what was true, for every scorer."""

from collections.abc import Sequence
from itertools import chain

import numpy as np
from scipy.optimize import linear_sum_assignment

from firmware_config.geometry import unit_vector
from train.sets.labels import Label

WITHIN_DEG = (5, 10, 15)
Labels = Sequence[Label] | np.ndarray


def as_table(labels: Labels) -> np.ndarray:
    """A row for each label: frame, class, azimuth_deg, elevation_deg."""
    if isinstance(labels, np.ndarray):
        return labels
    return np.fromiter(chain.from_iterable(labels), float).reshape(-1, 4)


def assign(costs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Rows and columns of the most pairs, at the least total cost. An infinite one bars a pair."""
    allowed = np.isfinite(costs)
    rows, columns = linear_sum_assignment(np.where(allowed, costs, 1 + costs[allowed].sum()))
    return rows[allowed[rows, columns]], columns[allowed[rows, columns]]


def match(
    references: np.ndarray, true_groups: np.ndarray, predictions: np.ndarray, groups: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Pair rows of the same group for the least total angle.

    Returns the rows of `references` that have a partner, and the angle to it in degrees.
    """
    shared = np.intersect1d(true_groups, groups)
    true, found = _Groups(references, true_groups, shared), _Groups(predictions, groups, shared)
    rows, angles_deg = [np.empty(0, int)], [np.empty(0)]
    for wanted, given in set(zip(true.sizes.tolist(), found.sizes.tolist(), strict=True)):
        alike = (true.sizes == wanted) & (found.sizes == given)
        true_rows, found_rows = true.rows(alike, wanted), found.rows(alike, given)
        cosines = true.directions[true_rows] @ found.directions[found_rows].swapaxes(1, 2)
        costs = np.degrees(np.arccos(cosines.clip(-1, 1)))
        first, second = np.array([*map(linear_sum_assignment, costs)]).swapaxes(0, 1)
        each = np.arange(len(costs))[:, None]
        rows.append(true_rows[each, first].ravel())
        angles_deg.append(costs[each, first, second].ravel())
    return np.concatenate(rows), np.concatenate(angles_deg)


class _Groups:
    """Where the rows of each of the `chosen` groups lie in a table."""

    def __init__(self, table: np.ndarray, groups: np.ndarray, chosen: np.ndarray) -> None:
        self.directions = unit_vector(table[:, 2], table[:, 3])
        self._order = np.argsort(groups, kind="stable")
        self._starts = np.searchsorted(groups[self._order], chosen)
        self.sizes = np.searchsorted(groups[self._order], chosen, "right") - self._starts

    def rows(self, which: np.ndarray, size: int) -> np.ndarray:
        return self._order[self._starts[which, None] + np.arange(size)]


def ratio(part: float, whole: float) -> float:
    return part / whole if whole else 0.0


def seld_score(error_rate: float, f_score: float, error_deg: float, recall: float) -> float:
    return (error_rate + 1 - f_score + error_deg / 180 + 1 - recall) / 4
