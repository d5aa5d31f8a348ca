"""Measure an array of which nothing is known."""

import math

import numpy as np

from calibrate.depth import unexplained_depth
from calibrate.frame import frame_of
from calibrate.hearing import Heard, describe_others, hear, unusable_first_burst
from calibrate.result import SHAPES, Result, array_from, rounded, start_times_s
from calibrate.shape import OFF_PLANE, Shape, Spacing
from calibrate.verdict import choose_shape, uncertainties_mm
from calibrate.wavefront import rms
from firmware_config.errors import CheckFailed, EdgeError
from firmware_config.geometry import SPEED_OF_SOUND_M_S

_LEAST_BURSTS = 8  # Fewer leaves none spare to check the fit.
_MOST_DEPTH = 0.12  # More passes a shallow solid as flat; less refuses boards in odd rooms.
_MOST_FIRST_ERROR = 0.15  # Of the array's size.
_OVERHEAD = 0.26  # A bearing within 15° of straight above a board.
_ROUND = 0.87  # Least over greatest width. Less passes a tilted board as round.
_NOTABLE_LAG_MM, _MOST_LAG_MM = 4.0, 30.0  # The first is noted, and the second refused.
# What a spacing may do to the size: air from -30 to 60 °C, or bursts up to 65° off a board.
_SCALES = {1: (0.88, 2.5), 2: (0.88, 2.5), 3: (0.88, 1.1)}


def measure(
    samples: np.ndarray,
    speed_of_sound_m_s: float = SPEED_OF_SOUND_M_S,
    spacing: Spacing | None = None,
) -> Result:
    """The spacing's two ends are channels of the stream."""
    heard = hear(samples, speed_of_sound_m_s, _LEAST_BURSTS)
    shape = choose_shape(
        heard.paths_mm, spacing and _among_microphones(spacing, heard), heard.ripple_mm
    )
    if shape.first_errors_mm.max() > max(
        _MOST_FIRST_ERROR * rms(shape.positions), 3 * shape.fit.noise_mm
    ):
        raise unusable_first_burst(heard.bursts, int(shape.first_errors_mm.argmax()))
    rank, findings = shape.fit.rank, {}
    notes = [*_check_size(shape, spacing), *_check_lags(shape, heard)]
    frame = frame_of(shape.bearings / shape.scale if rank == 1 else shape.bearings)
    if rank == 2:
        _check_depth(shape, heard, samples)
    if rank == 2 and not frame[2].any():
        notes += _check_tilt(shape)
    if rank == 3 and spacing:
        speed_of_sound_m_s *= shape.scale
    if rank == 3 or not spacing:
        findings["speed_of_sound_m_s"] = rounded(speed_of_sound_m_s, 1)
    positions_mm = shape.positions @ frame.T
    findings |= {
        "bursts_used": len(heard.bursts) - len(shape.outliers),
        "bursts_rejected_at_s": start_times_s(
            heard.unclear + [heard.bursts[k] for k in shape.outliers]
        ),
        "left_out_error_mm": rounded(shape.left_out_mm, 2),
    }
    array = array_from(heard, positions_mm, list(range(len(positions_mm))))
    return Result(array, heard, uncertainties_mm(shape), {"shape": SHAPES[rank]} | findings, notes)


def _among_microphones(spacing: Spacing, heard: Heard) -> Spacing:
    if not {spacing.first, spacing.second} <= set(heard.channels):
        raise EdgeError(
            f"--spacing names channels {spacing.first} and {spacing.second}, but the microphones "
            f"are on {heard.channels}{describe_others(heard.roles)}; name two of those"
        )
    first, second = map(heard.channels.index, spacing[:2])
    return Spacing(first, second, spacing.mm)


def _check_size(shape: Shape, spacing: Spacing | None) -> list[str]:
    if spacing:
        least, most = _SCALES[shape.fit.rank]
        if not least < (scale := shape.scale / shape.fit.reach) < most:
            raise CheckFailed(
                f"channels {spacing.first} and {spacing.second} sound {spacing.mm / scale:.0f} mm "
                f"apart, but --spacing says {spacing.mm:g} mm; check which two were measured"
            )
    elif shape.fit.rank < 3:
        return [
            "The size assumes that the bursts were level with the array. From 20 degrees off, it "
            "comes out 6% too small; give --spacing or --array to be sure."
        ]
    return []


def _check_lags(shape: Shape, heard: Heard) -> list[str]:
    lags_mm = shape.fit.lags_mm - np.median(shape.fit.lags_mm)
    worst = np.abs(lags_mm).argmax()
    lag = (
        f"hears every burst {abs(lags_mm[worst]) / SPEED_OF_SOUND_M_S:.2f} ms "
        f"{'late' if lags_mm[worst] > 0 else 'early'}"
    )
    if abs(lags_mm[worst]) > _MOST_LAG_MM:
        raise CheckFailed(
            f"channel {heard.channels[worst]} {lag}; turn off any processing on the board, and "
            "record bursts from varied directions"
        )
    note = f"Channel {heard.channels[worst]} {lag}, which edge-run does not correct."
    return [note] if abs(lags_mm[worst]) > _NOTABLE_LAG_MM else []


def _check_depth(shape: Shape, heard: Heard, samples: np.ndarray) -> None:
    """Only a burst from off the plane, or else the echo, tells a board from a solid's outline."""
    shortest = np.linalg.norm(shape.bearings, axis=1).min()
    if shortest > OFF_PLANE * shape.fit.reach and len(shape.positions) > 3:
        raw = samples[:, heard.channels] * heard.gains.astype(np.float32)
        if unexplained_depth(raw, heard.bursts, shape.positions) > _MOST_DEPTH:
            raise CheckFailed(
                "all bursts came from one height, which does not show how high each microphone is; "
                "record again with the third from straight above, and the rest from varied heights "
                "unless the array is flat"
            )


def _check_tilt(shape: Shape) -> list[str]:
    """To level bursts a tilted board looks shorter, and the burst from above looks aslant.

    Only a board that comes out round shows that it was the burst, and not the board.
    """
    above = shape.bearings[2]
    aslant = float(np.linalg.norm(above))
    if aslant < _OVERHEAD:
        return []
    untilted = np.column_stack([shape.positions, shape.positions @ above])
    as_found, if_tilted = (np.linalg.svd(each)[1] for each in (shape.positions, untilted))
    off = f"{math.degrees(math.asin(min(1, aslant))):.0f} degrees from straight above"
    if as_found[1] / as_found[0] < max(_ROUND, if_tilted[1] / if_tilted[0]):
        raise CheckFailed(
            f"the third burst seems {off}, so the array may be tilted; record again with it "
            "overhead, and the later bursts in a flat array's own plane, or else at varied heights"
        )
    return [f"The third burst came {off}. The board is taken to be level."]
