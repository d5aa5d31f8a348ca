"""Directions as rows of azimuth and elevation, in degrees. Scoring needs these without torch."""

from collections.abc import Sequence

import numpy as np

from edge.inference.manifest import ModelDescription
from firmware_config.geometry import Geometry, azimuth_elevation_deg, unit_vector

_CELL_DEG = 10


def angles_of(vectors: np.ndarray) -> np.ndarray:
    """From (rows, 3), of any length."""
    return np.reshape([azimuth_elevation_deg(*each) for each in vectors.tolist()], (-1, 2))


def as_told(angles_deg: np.ndarray, geometry: Geometry) -> np.ndarray:
    """Each direction turned into the one that this array would report."""
    if geometry.rank == 3:
        return angles_deg
    seen = unit_vector(*angles_deg.T) @ geometry.axes.T
    told = np.array([geometry.direction_from(each) for each in seen])
    return angles_of(told).round(4)  # So that a label on a grid stays on it.


def to_cells(angles_deg: np.ndarray, head: str) -> np.ndarray:
    """The nearest 10 degree cells, with 0 for the angle that `head` does not tell."""
    cells = np.rint(angles_deg / _CELL_DEG).astype(int) * _CELL_DEG
    cells[:, 0] = (cells[:, 0] + 180) % 360 - 180
    return cells * [head != "elevation", head != "azimuth"]


def cells_hold(cells: Sequence[tuple[int, int]], matrix: np.ndarray, head: str) -> bool:
    """Whether each cell, turned by `matrix`, is one of the cells again."""
    turned = angles_of(unit_vector(*np.reshape(cells, (-1, 2)).T) @ matrix.T)
    return set(map(tuple, to_cells(turned, head).tolist())) <= set(cells)


def errors_deg(description: ModelDescription, found: np.ndarray, true: np.ndarray) -> np.ndarray:
    """Between rows of azimuth and elevation, leaving out an angle that the model does not tell."""
    assert description.fixed_array
    told = [description.fixed_array.blind_to != angle for angle in ("azimuth", "elevation")]
    first, second = (unit_vector(*(each.astype(float) * told).T) for each in (found, true))
    return np.degrees(np.arccos((first * second).sum(axis=1).clip(-1, 1)))
