"""Turn an array's own axes into front, left and up, by the first three bursts."""

import numpy as np

from calibrate.wavefront import nearest_turn
from firmware_config.errors import CheckFailed

_SQUARE_ENOUGH = 0.55  # Least over greatest stretch. Three hands 10° off can reach 0.6.
_LEANING = 0.2  # The burst from above may be so far along a level line: a hand 11° off.
_AGREEING = 0.4  # Less takes more bursts that were not overhead for a tilt; more refuses real ones.


def frame_of(bearings: np.ndarray) -> np.ndarray:
    """(3, rank), such that `positions @ frame.T` has x to the front, y to the left and z up.

    True bearings of front, left and above would be that very matrix. The nearest one that only
    turns and mirrors is taken, so an unsteady hand cannot bend the shape.
    """
    rank = bearings.shape[1]
    if rank == 2 and _is_level(bearings):
        return np.vstack([nearest_turn(_checked(bearings[:2])), np.zeros(2)])
    if rank == 1:
        return nearest_turn(bearings * [[1], [1], [_line_is_tilted(bearings[:, 0])]])
    return nearest_turn(_checked(bearings))


def _is_level(bearings: np.ndarray) -> bool:
    """Whether a board is level, whatever the burst from above says alone.

    A tilt shortens the level bearings across its hinge by as much as it lengthens that one.
    """
    lost, gained = 2 - np.square(bearings[:2]).sum(), np.square(bearings[2]).sum()
    most, least = np.linalg.svd(bearings[:2], compute_uv=False)
    tilted = gained > 0.005 and abs(lost - gained) < 0.4 * gained and most > 0.96
    return bool(not tilted and least > _SQUARE_ENOUGH * most)


def _line_is_tilted(cosines: np.ndarray) -> bool:
    """A tilt takes from the front and the left burst what it gives to the one from above."""
    if abs(cosines[2]) <= _LEANING:
        return False
    if 1 - np.square(cosines[:2]).sum() < _AGREEING * cosines[2] ** 2:
        raise CheckFailed(
            "the line is level by the first two bursts, but the third came along it; record "
            "again, with the third from straight above"
        )
    return True


def _checked(bearings: np.ndarray) -> np.ndarray:
    stretches = np.linalg.svd(bearings, compute_uv=False)
    if stretches[-1] < _SQUARE_ENOUGH * stretches[0]:
        raise CheckFailed(
            "the first three bursts are not at right angles to each other; record again, with "
            "nothing before the bursts from the front, the left and above"
        )
    return bearings
