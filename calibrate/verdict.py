"""Choose the simplest shape that the recording supports, or refuse and say what to record."""

import numpy as np

from calibrate.shape import FRAME_BURSTS, Shape, Spacing, fit_shape
from calibrate.wavefront import centred, rms, spacings
from firmware_config.errors import CheckFailed

_LIMIT_MM, _LIMIT_SHARE, _WIDEST_LIMIT_MM = 1.5, 0.01, 5.0  # Looser accepts more, less exact.
_SIGMAS = 2.0  # More refuses more good fits, and passes fewer bad ones.
_THIN = 0.25  # Near sources alone can give a flat array's paths a third dimension this large.
_STRAIGHT_MM = 0.3  # A line so straight is not tried as a plane.
_VARIED_HEIGHTS = 0.08  # The spread of the bursts about one plane, in radians.
_LEAST_SPARE = 3  # With fewer spare measurements, the noise cannot be judged.


def uncertainties_mm(shape: Shape) -> np.ndarray:
    return np.sqrt(shape.variances + shape.depth_mm**2)


def choose_shape(measured: np.ndarray, spacing: Spacing | None, ripple_mm: float) -> Shape:
    count = measured.shape[1]
    sizes = np.r_[np.linalg.svd(measured, compute_uv=False), 0]
    ranks = [r for r in (1, 2, 3) if r < count and (r == 3 or sizes[r] < _THIN * sizes[0])]
    shapes = []
    for rank in ranks:
        shapes.append(fit_shape(measured, rank, spacing, ripple_mm))
        if _supported(shapes[-1], _limit_mm(shapes[-1])):
            return shapes[-1]
        if rank == 1 and shapes[-1].depth_mm < _STRAIGHT_MM:
            break
    # Real microphones, and the things around them, leave errors that no shape explains and that
    # more bursts do not cure. Positions much finer than those errors would gain nothing.
    misfit_mm = min(shape.fit.noise_mm if shape.fit.spare >= 12 else 0 for shape in shapes)
    allowance_mm = min(_WIDEST_LIMIT_MM, 10 * (np.hypot(misfit_mm, ripple_mm) - 0.1))
    for shape in shapes:
        if _supported(shape, max(_limit_mm(shape), allowance_mm)):
            return shape
    raise CheckFailed(_advice(shapes, spacing))


def _limit_mm(shape: Shape) -> float:
    return max(_LIMIT_MM, _LIMIT_SHARE * spacings(shape.positions).max())


def _supported(shape: Shape, limit_mm: float) -> bool:
    enough = shape.fit.spare >= _LEAST_SPARE or len(shape.positions) == 2
    if shape.fit.rank == 3:
        # One burst from above cannot fix a solid's height. The covariance may not show that, since
        # it holds only near the fit.
        others = centred(np.delete(shape.fit.bearings, FRAME_BURSTS - 1, axis=0), 0)
        enough &= np.linalg.svd(others)[1][-1] > _VARIED_HEIGHTS * np.sqrt(len(others))
    sigmas = _SIGMAS * (1 + 1 / max(shape.fit.spare, _LEAST_SPARE))
    worst_mm = np.hypot(sigmas * np.sqrt(shape.variances.mean()), 2 * shape.depth_mm)
    return bool(enough and worst_mm <= limit_mm)


def _advice(shapes: list[Shape], spacing: Spacing | None) -> str:
    least_noise_mm = min(shape.fit.noise_mm for shape in shapes)
    # Depth that a thin shape cannot explain may also have been taken for noise.
    thin_mm = max(0.75, 2 * least_noise_mm)
    thin = (each for each in shapes if max(each.depth_mm, each.fit.noise_mm) < thin_mm)
    shape = next(thin, shapes[-1])
    error_mm = rms(uncertainties_mm(shape))
    known = f"uncertain by {error_mm:.1f} mm" if 0.6 < error_mm < 20 else "uncertain"
    if least_noise_mm > 1.5:
        return (
            f"the bursts disagree by {least_noise_mm:.1f} mm; record again with the array and "
            "the phone held still, in a quiet room, with nothing between them"
        )
    remedy = {
        1: "add a burst straight off each end of the line, or give --spacing for its two ends",
        2: "the array is flat, so record twelve or more bursts all round it, level with the board",
        3: "the array is not flat, so record more bursts from varied heights, some well above it "
        "and some below, 2 m away",
    }[shape.fit.rank]
    if spacing and spacing.mm < 0.6 * spacings(shape.positions).max():
        remedy += "; and give --spacing for two microphones that are far apart"
    return f"the positions are {known}; {remedy}"
