"""Fit microphone positions and source places together, by robust least squares."""

from itertools import combinations

import numpy as np
from scipy.optimize import least_squares
from scipy.special import fdtri

from calibrate.wavefront import USUAL_NEARNESS, centred, factorise, locate, overreach, paths_mm, rms

_NEARNESS_SPREAD = 0.25  # Among the bursts, as a share of their mean.
_USUAL_NOISE_MM, _USUAL_LAG_MM = 0.1, 0.1  # Priors, each worth one measurement.
_USUAL_SLACK = {1: 1e3, 2: 0.002, 3: 0.001}
_ROUNDS = 5  # More settles the spreads better, and is slower.


class Fit:
    """Of (bursts, microphones) paths in millimetres, to an array of `rank` dimensions.

    The unknowns are the positions, each microphone's own lag, the mean nearness, and each burst's
    bearing and nearness. A bearing's length should be `reach`: less than 1 for sources that are
    all off a flat array's plane. Three spreads are learnt from the residuals: the `noise_mm` of a
    path, the size of the lags, and the `slack` in the bearings' lengths.
    """

    def __init__(
        self, measured: np.ndarray, rank: int, reach: float = 1.0, ripple_mm: float = 0.0
    ) -> None:
        self.measured, self.rank, self.reach = measured, rank, reach
        bursts, count = measured.shape
        positions, bearings = factorise(measured, rank)
        self._start = positions / reach
        self._shared = count * (rank + 1) + 1
        sources = np.column_stack([bearings * reach, np.full(bursts, USUAL_NEARNESS)])
        self._x = np.r_[self._start.ravel(), np.zeros(count), USUAL_NEARNESS, sources.ravel()]
        self._gauge = self._gauge_rows()
        ends = np.cumsum([0, bursts * count, count, bursts, bursts])
        self._paths, self._lags, self._lengths, self._near = map(slice, ends, ends[1:])
        usual = np.hypot([_USUAL_NOISE_MM, _USUAL_LAG_MM, _USUAL_SLACK[rank]], [0, ripple_mm, 0])
        self._spreads = np.maximum(usual, [0.5, 0.5, 0.02 if rank == 2 else 0])
        self._nearness_spread = _NEARNESS_SPREAD * USUAL_NEARNESS
        for _ in range(_ROUNDS):
            self._solve()
            self._learn_spreads(usual)
        self._solve()
        self.positions, self.lags_mm, self.nearness, self.bearings, _ = self._unpack(self._x)
        self.noise_mm, _, self.slack = self._spreads
        size = self.positions.size
        self.covariance = self._inverse[:size, :size]

    def left_out(self) -> tuple[np.ndarray, list[int]]:
        """Each burst's RMS error in millimetres on a fit without it, and the bursts that are wild.

        From the full fit, one Newton step reaches the fit without a burst.
        """
        bursts, count = self.measured.shape
        residuals, jacobian = self._residuals(self._x), self._jacobian(self._x)
        normal, pull = jacobian.T @ jacobian, jacobian.T @ residuals
        errors, costs = np.zeros((2, bursts))
        for burst in range(bursts):
            rows = [*range(burst * count, (burst + 1) * count)]
            rows += [self._lengths.start + burst, self._near.start + burst]
            own = jacobian[rows]
            rest = pull - own.T @ residuals[rows]
            step = -np.linalg.solve(normal - own.T @ own + 1e-6 * np.eye(len(normal)), rest)
            costs[burst] = residuals @ residuals - residuals[rows] @ residuals[rows] + step @ rest
            positions, lags, nearness, *_ = self._unpack(self._x + step)
            measured = self.measured[[burst]] - lags
            bearing, missed = locate(positions, measured, nearness, self.noise_mm)
            if self.rank > 1:
                missed += overreach(positions, bearing, self.reach)
            errors[burst] = rms(missed)
        each = max(1, count - self.rank - (self.rank == 1))
        spare = self.spare - each
        if spare < 4:
            return errors, []
        ratios = (residuals @ residuals - costs) / each / (costs / spare).clip(0.2)
        # Two wild bursts hide each other from that test, but not from the median.
        own_mm = np.linalg.norm(residuals[self._paths].reshape(bursts, -1), axis=1) * self.noise_mm
        wild = (own_mm > 4 * max(np.median(own_mm), 0.25)) & (each > 1)
        wild[ratios.argmax()] |= ratios.max() > max(9, fdtri(each, spare, 0.9995))
        return errors, [int(burst) for burst in np.argsort(-ratios) if wild[burst]]

    @property
    def spare(self) -> int:
        """How many more measurements there are than unknowns, with the distances known."""
        bursts, count = self.measured.shape
        turns = self.rank * (self.rank - 1) // 2
        angles = max(1, self.rank - 1)
        return bursts * (count - 1 - angles) - (count - 1) * self.rank + turns

    def _solve(self) -> None:
        self._x = least_squares(
            self._residuals,
            self._x,
            self._jacobian,
            loss="soft_l1",
            f_scale=4,
            x_scale="jac",
            ftol=1e-3,
            max_nfev=10,
        ).x
        jacobian = self._jacobian(self._x)
        self._inverse = np.linalg.inv(jacobian.T @ jacobian + 1e-6 * np.eye(len(self._x)))
        self._redundancy = 1 - np.einsum("ij,ij->i", jacobian @ self._inverse, jacobian)
        self._redundancy[self._paths] -= 1 / self.measured.shape[1]  # The mean was taken out.

    def _learn_spreads(self, usual: np.ndarray) -> None:
        """Variance components, with the usual values counting as one more measurement."""
        residuals = self._residuals(self._x)
        learnt = [self._paths, self._lags, self._lengths][: 3 if self.rank == 2 else 2]
        for which, rows in enumerate(learnt):
            squares = np.square(residuals[rows] * self._spreads[which]).sum() + usual[which] ** 2
            self._spreads[which] = np.sqrt(squares / (max(0, self._redundancy[rows].sum()) + 1))
        self._nearness_spread = _NEARNESS_SPREAD * max(USUAL_NEARNESS, self._x[self._shared - 1])

    def _unpack(
        self, x: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, float, np.ndarray, np.ndarray]:
        size = self._start.size
        sources = x[self._shared :].reshape(-1, self.rank + 1)
        positions, lags = x[:size].reshape(-1, self.rank), x[size : self._shared - 1]
        return positions, lags, x[self._shared - 1], sources[:, :-1], sources[:, -1]

    def _gauge_rows(self) -> np.ndarray:
        """Delays cannot show a shift or a turn of the whole array, nor the length of a line."""
        eye = np.eye(self.rank)
        moves = [np.broadcast_to(axis, self._start.shape) for axis in eye]
        moves += [self._start @ (np.outer(a, b) - np.outer(b, a)) for a, b in combinations(eye, 2)]
        moves += [self._start] * (self.rank == 1)
        return np.array([100 * move.ravel() / np.linalg.norm(move) for move in moves])

    def _residuals(self, x: np.ndarray) -> np.ndarray:
        positions, lags, usual_nearness, bearings, nearness = self._unpack(x)
        noise, lag, slack = self._spreads
        paths = paths_mm(positions, bearings, nearness)[0]
        return np.r_[
            centred(paths + lags - self.measured).ravel() / noise,
            lags / lag,
            (np.square(bearings / self.reach).sum(axis=1) - 1) / (2 * slack),
            (nearness - usual_nearness) / self._nearness_spread,
            (usual_nearness - USUAL_NEARNESS) / _NEARNESS_SPREAD,
            self._gauge @ (positions - self._start).ravel(),
        ]

    def _jacobian(self, x: np.ndarray) -> np.ndarray:
        positions, _, _, bearings, nearness = self._unpack(x)
        noise, lag, slack = self._spreads
        (bursts, count), size, mean = self.measured.shape, positions.size, self._shared - 1
        _, by_position, by_bearing, by_nearness = paths_mm(positions, bearings, nearness)
        centre, each = np.eye(count) - 1 / count, np.arange(bursts)[:, None]
        own = self._shared + np.arange(bursts * (self.rank + 1)).reshape(bursts, -1)
        jacobian = np.zeros((self._near.stop + 1 + len(self._gauge), len(x)))
        paths = jacobian[self._paths].reshape(bursts, count, -1)
        paths[..., :size] = (centre[:, :, None] * by_position[:, None]).reshape(bursts, count, -1)
        paths[..., size:mean] = centre
        paths[each, :, own] = centred(np.dstack([by_bearing, by_nearness])).swapaxes(1, 2)
        paths /= noise
        jacobian[self._lags, size:mean] = np.eye(count) / lag
        jacobian[self._lengths][each, own[:, :-1]] = bearings / (slack * self.reach**2)
        jacobian[self._near][each, own[:, -1:]] = 1 / self._nearness_spread
        jacobian[self._near, mean] = -1 / self._nearness_spread
        jacobian[self._near.stop, mean] = 1 / _NEARNESS_SPREAD
        jacobian[self._near.stop + 1 :, :size] = self._gauge
        return jacobian
