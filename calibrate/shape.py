"""Explain the paths by a line, a flat array or a solid one, with an honest uncertainty."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from calibrate.fit import Fit
from calibrate.wavefront import locate, overreach, rms, spacings

FRAME_BURSTS = 3  # Front, left and above.
OFF_PLANE = 0.85  # A shorter bearing is more than 32° off a board's plane.
_HAND = np.radians(5)  # How far off a hand usually is.


class Spacing(NamedTuple):
    first: int
    second: int
    mm: float


@dataclass(frozen=True)
class Shape:
    """In millimetres, along the array's own axes."""

    fit: Fit
    scale: float  # From the fit's positions to the true ones.
    bearings: np.ndarray  # (FRAME_BURSTS, rank), in the fit's scale
    first_errors_mm: np.ndarray  # (FRAME_BURSTS,)
    variances: np.ndarray  # For each microphone, without `depth_mm`.
    depth_mm: float  # How far the microphones seem to lie outside the line or the plane.
    left_out_mm: float
    outliers: list[int]

    @property
    def positions(self) -> np.ndarray:
        return self.fit.positions * self.scale


def fit_shape(measured: np.ndarray, rank: int, spacing: Spacing | None, ripple_mm: float) -> Shape:
    # The first bursts need not be level with a board, so they have no say in its shape.
    used = list(range(FRAME_BURSTS if rank == 2 else 0, len(measured)))
    allowed, outliers, reach = len(used) // 4, list[int](), 1.0
    while True:
        fit = Fit(measured[used], rank, reach, ripple_mm)
        errors, wild = fit.left_out()
        # The burst from above may be the only one to show an array's height, so it always stays.
        wild = [used[k] for k in wild if used[k] >= FRAME_BURSTS][: allowed - len(outliers)]
        if wild:
            outliers, used = outliers + wild, [each for each in used if each not in wild]
            continue
        if rank == 3 or reach != 1:
            break
        # How a near source's wavefront bends depends on the array's true size.
        scale = _scale(fit, _first_bursts(fit, measured)[0], spacing)[0]
        if abs(scale - 1) < 0.02:
            break
        reach = 1 / float(np.clip(scale, 0.5, 3))
    bearings, missed = _first_bursts(fit, measured)
    scale, scale_error = _scale(fit, bearings, spacing)
    moves = np.eye(fit.positions.size)
    if spacing:  # An error in that one distance becomes an error in the size of all.
        apart = fit.positions[spacing.first] - fit.positions[spacing.second]
        slope = np.zeros_like(fit.positions)
        slope[[spacing.first, spacing.second]] = np.outer([1, -1], apart / (apart @ apart))
        moves -= np.outer(fit.positions, slope)
    variances = (
        np.diag(moves @ fit.covariance @ moves.T) + (fit.positions.ravel() * scale_error) ** 2
    )
    return Shape(
        fit,
        scale,
        bearings,
        np.sqrt(np.square(missed).mean(axis=1)),
        variances.reshape(-1, rank).sum(axis=1) * scale**2,
        _depth_mm(fit, bearings, missed),
        rms(errors),
        sorted(outliers),
    )


def _first_bursts(fit: Fit, measured: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    paths = measured[:FRAME_BURSTS] - fit.lags_mm
    bearings, missed = locate(fit.positions, paths, fit.nearness, fit.noise_mm)
    return bearings, missed + (overreach(fit.positions, bearings, 1) if fit.rank == 3 else 0)


def _scale(fit: Fit, first: np.ndarray, spacing: Spacing | None) -> tuple[float, float]:
    """The factor that the fit's size needs, and that factor's relative error."""
    if spacing:
        return spacing.mm / spacings(fit.positions)[spacing.first, spacing.second], 0.0
    noise = fit.noise_mm / np.linalg.svd(fit.positions, compute_uv=False)[-1]
    if fit.rank == 1:
        return _line_scale(first[:, 0], fit.bearings[FRAME_BURSTS:, 0], noise)
    if fit.rank == 3:
        return 1.0, 0.0
    # A burst off the plane can only shrink a board, by about as much as such bursts scatter.
    # And none of the first three can be more level than level.
    typical = np.linalg.norm(fit.bearings, axis=1).mean()
    longest = np.linalg.norm(first, axis=1).max() - 2 * noise
    scale = max(typical * (1 + 0.8 * fit.slack), longest - fit.slack)
    return scale, 0.5 * (scale / typical - 1)


def _line_scale(first: np.ndarray, others: np.ndarray, noise: float) -> tuple[float, float]:
    """A line shows only one cosine of each burst, so its length is weighed from two clues.

    The first three cosines' squares sum to 1, as nearly as the hand was steady. And of level bursts
    from all round, none passes 1, and many come close.
    """
    blur, length = np.hypot(noise, 0.002), np.linalg.norm(first)
    scales = np.abs(np.r_[first, others]).max() * np.geomspace(0.95, 2, 800)
    obliqueness = np.sqrt(max(0, 1 - ((first / length) ** 4).sum()))
    if np.sort(np.abs(first))[1] < 0.2 * length:  # Then the line was mounted along an axis.
        length, obliqueness = (length + np.abs(first).max()) / 2, 0
    spread = np.linalg.norm([_HAND * obliqueness, 0.7 * _HAND**2, blur])
    log = -2.5 * np.log1p(((length / scales - 1) / spread) ** 2 / 4)
    cosines = np.abs(np.r_[first, others]) / scales[:, None]
    log -= 0.5 * np.square((cosines - 1).clip(0) / blur).sum(axis=1)
    sines_squared = (1 - cosines[:, FRAME_BURSTS:] ** 2).clip(0.03)
    log -= 0.5 * np.log(sines_squared * scales[:, None] ** 2).sum(axis=1)
    belief = np.cumsum(np.exp(log - log.max()))
    low, likely, high = np.interp([0.025, 0.5, 0.975], belief / belief[-1], scales)
    return float(likely), float(max(likely - low, high - likely) / likely / 2.5)


def _depth_mm(fit: Fit, bearings: np.ndarray, missed: np.ndarray) -> float:
    if fit.rank == 3:
        return 0.0
    if fit.rank == 1:  # Any bend shows as noise, by the sine of each burst's angle to the line.
        return 1.4 * fit.noise_mm
    lengths = np.linalg.norm(bearings, axis=1)
    if lengths.min() > OFF_PLANE * fit.reach:  # None was off the plane, so only gross depth shows.
        return max(0, rms(missed) - 3 * fit.noise_mm)
    sines = np.sqrt(1 - np.square([lengths.min(), fit.reach]).clip(0, 1))
    beyond_noise = max(0, rms(missed[lengths.argmin()]) ** 2 - 2 * fit.noise_mm**2)
    return float(np.sqrt(beyond_noise) / max(sines[0] - sines[1], 0.2))
