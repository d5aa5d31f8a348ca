"""The paths from a near source to an array, and a first guess at both from their differences.

Lengths are in millimetres. An array has one, two or three coordinates, and a burst's `bearing` is
the part of its direction along them. Its `nearness` is one over its distance in metres.
"""

import numpy as np

USUAL_NEARNESS = 0.7  # About 1.4 m away, as the instructions ask.


def paths_mm(
    positions: np.ndarray, bearings: np.ndarray, nearness: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """(bursts, microphones) of path beyond the centre's, then its slope by each argument."""
    bend = nearness[:, None] / 1000
    along, squares = bearings @ positions.T, np.square(positions).sum(axis=1)
    stretch = np.sqrt((1 - 2 * bend * along + bend**2 * squares).clip(1e-4))
    paths = (bend * squares - 2 * along) / (1 + stretch)
    by_position = (bend[..., None] * positions - bearings[:, None]) / stretch[..., None]
    by_nearness = (squares - paths**2) / (2000 * stretch)
    return paths, by_position, -positions / stretch[..., None], by_nearness


def centred(values: np.ndarray, axis: int = 1) -> np.ndarray:
    return values - values.mean(axis=axis, keepdims=True)


def locate(
    positions: np.ndarray, measured: np.ndarray, nearness: float, noise_mm: float
) -> tuple[np.ndarray, np.ndarray]:
    """The bearings of bursts on a known array, of any length, and the paths left unexplained."""
    rank, nearness = positions.shape[1], max(nearness, 0.2)
    bearings, near = -measured @ np.linalg.pinv(positions).T, np.full(len(measured), nearness)
    stiffness = np.diag([1e-9] * rank + [(noise_mm / (0.3 * nearness)) ** 2])
    for _ in range(3):
        paths, _, by_bearing, by_nearness = paths_mm(positions, bearings, near)
        slopes = centred(np.dstack([by_bearing, by_nearness]))
        pull = np.einsum("bmk,bm->bk", slopes, measured - paths)
        pull[:, -1] += stiffness[-1, -1] * (nearness - near)
        step = np.linalg.solve(slopes.swapaxes(1, 2) @ slopes + stiffness, pull[..., None])[..., 0]
        # Left free, the distance would explain away a microphone that is out of place.
        near = (near + step[:, -1]).clip(0.4 * nearness, 2 * nearness)
        missed = centred(measured - paths_mm(positions, bearings, near)[0])
        bearings = bearings + np.einsum("bkm,bm->bk", np.linalg.pinv(slopes[..., :-1]), missed)
    return bearings, centred(measured - paths_mm(positions, bearings, near)[0])


def overreach(positions: np.ndarray, bearings: np.ndarray, length: float) -> np.ndarray:
    """The paths that are left unexplained as well, once the bearings must have this length."""
    return (bearings * (length / np.linalg.norm(bearings, axis=1, keepdims=True) - 1)) @ positions.T


def factorise(measured: np.ndarray, rank: int) -> tuple[np.ndarray, np.ndarray]:
    """Positions and bearings, as if the sources were far and in the array's own span.

    The paths are then a product of the two. The SVD gives them up to a linear map, which is fixed
    by asking for bearings of length 1.
    """
    left, sizes, right = np.linalg.svd(-measured, full_matrices=False)
    bearings, positions = left[:, :rank], right[:rank].T * sizes[:rank]
    if rank == 1:
        longest = np.abs(bearings).max()
        return positions * longest, bearings / longest
    products = np.einsum("bi,bj->bij", bearings, bearings).reshape(len(bearings), -1)
    metric = np.linalg.lstsq(products, np.ones(len(products)), rcond=1e-6)[0].reshape(rank, rank)
    squares, axes = np.linalg.eigh(metric)
    scales = np.sqrt(squares.clip(squares.max() / 50))
    return positions @ axes / scales, bearings @ axes * scales


def nearest_turn(matrix: np.ndarray) -> np.ndarray:
    """The nearest matrix with orthonormal columns: a rotation, perhaps with a mirroring."""
    left, _, right = np.linalg.svd(matrix, full_matrices=False)
    return left @ right


def spacings(positions: np.ndarray) -> np.ndarray:
    return np.linalg.norm(positions[:, None] - positions, axis=-1)


def rms(values: np.ndarray) -> float:
    return float(np.sqrt(np.square(values).mean()))
