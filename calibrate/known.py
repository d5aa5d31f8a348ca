"""Check a known array, and correct its channel order, mirroring and mounting."""

from dataclasses import replace

import numpy as np

from calibrate.hearing import Heard, describe_others, hear
from calibrate.mounting import Mounting, find_mounting
from calibrate.result import SHAPES, Result, array_from, rounded, start_times_s
from calibrate.shape import FRAME_BURSTS
from calibrate.wavefront import centred
from firmware_config.array import Array
from firmware_config.errors import CheckFailed
from firmware_config.geometry import SPEED_OF_SOUND_M_S, Geometry

_SMALL = 0.92  # Bearings this short are of bursts 23° off a board, or of a smaller board.


def check_known(
    samples: np.ndarray, known: Array, speed_of_sound_m_s: float = SPEED_OF_SOUND_M_S
) -> Result:
    heard = hear(samples, speed_of_sound_m_s, FRAME_BURSTS, known.channel_map)
    heard = _microphones_of(known, heard)
    positions_mm = 1000 * np.array(known.positions_m)
    mounting = find_mounting(known, heard)
    keys = known.model_dump(include={"name", "sphere_radius_m", "stream_hint", "mixer"})
    array = array_from(heard, positions_mm @ mounting.turn.T, list(mounting.order), **keys)
    axes = Geometry(known).axes
    findings = {
        "shape": SHAPES[len(axes)],
        "channels_changed": array.channel_map != known.channel_map,
        **_describe_turn(mounting, axes),
        "speed_of_sound_m_s": rounded(speed_of_sound_m_s, 1),
        "bursts_used": len(heard.bursts),
        "bursts_rejected_at_s": start_times_s(heard.unclear),
        "error_mm": rounded(mounting.error_mm, 2),
    }
    notes = []
    if mounting.size < _SMALL:
        notes.append(
            f"The array sounds {1 - mounting.size:.0%} smaller than it should. That is expected if "
            "the bursts were not level with it; otherwise measure it without --array."
        )
    return Result(array, heard, mounting.errors_mm, findings, notes)


def _microphones_of(known: Array, heard: Heard) -> Heard:
    """The raw channels, wherever they have moved to. An array may use only some of a board's."""
    if len(heard.channels) == known.microphones and set(heard.channels) != set(known.channel_map):
        return heard
    if not set(known.channel_map) <= set(heard.channels):
        raise CheckFailed(
            f"has {len(heard.channels)} raw microphones{describe_others(heard.roles)}, but array "
            f"{known.name!r} has {known.microphones}; check --array, the firmware and the mixer"
        )
    own = [heard.channels.index(channel) for channel in known.channel_map]
    paths_mm = centred(heard.paths_mm[:, own])
    return replace(heard, channels=[*known.channel_map], gains=heard.gains[own], paths_mm=paths_mm)


def _describe_turn(mounting: Mounting, axes: np.ndarray) -> dict[str, bool | float]:
    """The turn about the vertical, any tilt, and whether a mirroring is left over."""
    turned, along = axes @ mounting.turn.T, axes.T @ axes
    mirrored = len(axes) > 1 and np.linalg.det(mounting.turn) < 0
    if len(axes) == 2:  # Mirroring a board is turning it over, which is then not a tilt.
        mirrored = np.cross(*turned) @ np.cross(*axes) < 0
    before = along[np.diag(along)[:2].round(6).argmax()]
    after = mounting.turn @ before
    rotation = np.angle(complex(*after[:2]) * complex(*before[:2]).conjugate(), deg=True)
    tilt = np.degrees(np.arccos(np.clip(mounting.turn[2, 2], -1, 1)))
    if len(axes) < 3:
        slopes = np.linalg.norm([turned[:, 2], axes[:, 2]], axis=1).clip(0, 1)
        tilt = np.ptp(np.degrees(np.arcsin(slopes)))
    return {
        "mirrored": bool(mirrored),
        "rotation_deg": rounded(rotation, 1),
        "tilt_deg": rounded(tilt, 1),
    }
