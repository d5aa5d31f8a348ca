"""Find which microphone of one layout is which of another, whatever their turn and order."""

from itertools import permutations

import numpy as np
from scipy.linalg import qr
from scipy.optimize import linear_sum_assignment

from calibrate.wavefront import centred, nearest_turn, rms
from firmware_config.array_file import PRESETS, load_array
from firmware_config.geometry import Geometry

_CANDIDATES = 100  # More channel orders are slower, and less likely to miss the true one.


def likely_orders(known: np.ndarray, seen: np.ndarray) -> list[tuple[int, ...]]:
    """Orders for which `seen[order]` may be `known`, turned and perhaps somewhat sheared.

    Both are centred, and `known` has no more coordinates than it spans. Then so many anchors fix
    a linear map, and every choice of partners for them is tried.
    """
    count, rank = known.shape
    seen = seen @ np.linalg.svd(seen)[2][:rank].T
    anchors = qr(seen.T, pivoting=True)[2][:rank]
    maps = np.linalg.pinv(seen[anchors]) @ known[np.array([*permutations(range(count), rank)])]
    gaps = np.square(known[:, None] - (seen @ maps)[:, None]).sum(axis=-1)
    shear = np.square(np.linalg.svd(maps, compute_uv=False) - 1).sum(axis=1)
    costs = gaps.min(axis=2).mean(axis=1) + 0.05 * shear * rms(known) ** 2
    return list(dict.fromkeys(assign(gaps[each]) for each in np.argsort(costs)[:_CANDIDATES]))


def assign(costs: np.ndarray) -> tuple[int, ...]:
    return tuple(linear_sum_assignment(costs)[1].tolist())


def shape_error(found: np.ndarray, true: np.ndarray) -> float:
    """The RMS distance between partners, after the best shift, turn and mirroring."""
    found, true = centred(found, 0), centred(true, 0)
    return rms(np.linalg.norm(found @ nearest_turn(found.T @ true) - true, axis=1))


def nearest_preset(positions_mm: np.ndarray) -> tuple[str, float] | None:
    """Among the presets with as many microphones: its name, and the RMS distance in millimetres."""
    errors = {}
    for name in PRESETS:
        array = load_array(name)
        if len(array.positions_m) == len(positions_mm):
            geometry = Geometry(array)
            preset = 1000 * geometry.positions_m
            orders = likely_orders(preset @ geometry.axes.T, centred(positions_mm, 0))
            errors[name] = min(shape_error(positions_mm[list(order)], preset) for order in orders)
    return min(errors.items(), key=lambda each: each[1], default=None)
