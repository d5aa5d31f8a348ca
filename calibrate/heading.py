"""Find where an array's front points, from one burst at a known compass bearing or place."""

import logging
import math
from contextlib import suppress
from typing import Any

from edge.audio.choose import open_source
from edge.events.compass import mirror_axis_deg
from edge.events.message import Message
from edge.hub.geodesy import LocalFrame, wrapped_deg
from edge.inference.bundle import load_bundle
from edge.pipeline.listener import Listener
from firmware_config.array import Array
from firmware_config.errors import CheckFailed, EdgeError
from firmware_config.geometry import Geometry

log = logging.getLogger(__name__)

_LIVE_S = 30
_WIDEST_SD_DEG = 4.0
_RIVAL_DB, _ECHO_DB, _SAME_DEG = 10.0, 3.0, 10.0  # A quieter sound cannot be taken for the burst.
_DISTANCES_M = 10.0, 2000.0
_PHONE_ERROR_M = 3.0

Coordinates = tuple[float, float]


def bearing_between(device: Coordinates, burst: Coordinates) -> tuple[float, str]:
    """The burst's compass bearing from the device, and a note on how good that is."""
    east_m, north_m = LocalFrame(*device).to_metres(*burst)
    distance_m = math.hypot(east_m, north_m)
    if not _DISTANCES_M[0] <= distance_m <= _DISTANCES_M[1]:
        raise EdgeError(
            f"--burst-at is {distance_m:.0f} m from --device-at; give the latitude first, and "
            "make the burst from {:g} to {:g} m away".format(*_DISTANCES_M)
        )
    note = (
        f"At {distance_m:.0f} m, an error of {_PHONE_ERROR_M:g} m in either place turns the "
        f"heading by {math.degrees(_PHONE_ERROR_M / distance_m):.1f}°."
    )
    return math.degrees(math.atan2(east_m, north_m)) % 360, note


def find_heading(
    source: str, array: Array, bearing_deg: float, speed_of_sound_m_s: float
) -> dict[str, Any]:
    """It listens as edge-run does, so that the burst would be given exactly this bearing."""
    burst = _burst(_hear(source, array, speed_of_sound_m_s), source)
    notes = []
    if (axis_deg := mirror_axis_deg(Geometry(array))) is not None:
        other_deg = bearing_deg + 2 * axis_deg - (burst["azimuth"] or 0)
        notes.append(
            "This array cannot tell its two sides apart. The burst is taken to be at azimuth "
            f"{burst['azimuth']}°; from the other side, the heading is {other_deg % 360:.1f}°."
        )
    return {
        "heading_deg": round(10 * (bearing_deg + (burst["azimuth"] or 0))) % 3600 / 10,
        "heading_sd_deg": burst["bearing_sd"],
        "burst": {
            "bearing": round(bearing_deg, 1),
            "azimuth": burst["azimuth"],
            "onset": burst["onset"],
        },
        "notes": notes,
    }


def _hear(name: str, array: Array, speed_of_sound_m_s: float) -> list[Message]:
    messages: list[Message] = []
    with (
        open_source(name, array, load_bundle(None).manifest.front_end) as source,
        Listener(
            array,
            sample_rate_hz=source.rate_hz,
            backend="onnxruntime",  # Names do not matter here, and an engine is slow to build.
            speed_of_sound_m_s=speed_of_sound_m_s,
            heading_deg=0,
        ) as listener,
    ):
        if source.live:
            log.info("Listening for %d s. Make the burst after 2 s; Ctrl-C ends early.", _LIVE_S)
        left = _LIVE_S * source.rate_hz if source.live else math.inf
        with suppress(KeyboardInterrupt):
            for chunk in source:
                if source.fault:
                    raise EdgeError(
                        f"{name}: stopped giving audio; check the cable, and start again"
                    )
                messages += listener.process(chunk.samples)
                if (left := left - len(chunk.samples)) <= 0:
                    break
        return messages + listener.flush()


def _burst(messages: list[Message], source: str) -> Message:
    events = [each for each in messages if each["phase"] == "end" and each["azimuth"] is not None]
    if not events:
        raise CheckFailed(
            f"{source}: holds no sound with a direction; after 2 s of quiet, make one loud burst"
        )
    burst = max(events, key=lambda each: each["level_db"])
    for other in events:
        is_echo = burst["onset"] <= other["onset"] <= (burst["offset"] or 0)
        is_loud = burst["level_db"] - other["level_db"] < (_ECHO_DB if is_echo else _RIVAL_DB)
        if (
            is_loud
            and abs(wrapped_deg((other["azimuth"] or 0) - (burst["azimuth"] or 0))) > _SAME_DEG
        ):
            raise CheckFailed(
                f"{source}: the sounds at {burst['onset']:.1f} s and {other['onset']:.1f} s come "
                "from different directions; record again, with a burst from one place only"
            )
    if (burst["bearing_sd"] or 0) > _WIDEST_SD_DEG:
        raise CheckFailed(
            f"{source}: the burst's direction is unsure by {burst['bearing_sd']}°; make it louder, "
            "in plain sight of the array, level with it, and not from the end of a line"
        )
    return burst
