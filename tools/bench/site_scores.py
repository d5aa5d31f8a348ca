"""Score a hub's positions against the sounds that were played."""

import math
from collections.abc import Sequence
from statistics import median

from edge.hub.position import PositionMessage, utc_seconds
from tests.support.site import FRAME
from tools.bench import Result
from tools.bench.site_scenes import SLOT_S, Sound

_GHOST_M = 20.0


def score_positions(sounds: Sequence[Sound], messages: Sequence[PositionMessage]) -> Result:
    """Sounds' times are Unix seconds. Each is judged by the last word of its first position.

    A ghost is a position that was ever over 20 m, and over its radius, from each sound then.
    """
    placed: dict[Sound, PositionMessage] = {}
    latest = {each["id"]: each for each in messages}
    for message in latest.values():
        if sound := _source(sounds, message):
            placed.setdefault(sound, message)
    errors_m = [_error_m(*each) for each in placed.items()]
    radii_m = [each["radius_m"] for each in placed.values()]
    return {
        "sounds": len(sounds),
        "placed": len(placed),
        "median_error_m": round(median(errors_m), 2),
        "median_radius_m": round(median(radii_m), 2),
        "within_radius": sum(e <= r for e, r in zip(errors_m, radii_m, strict=True)),
        "positions": len(latest),
        "ghosts": len({each["id"] for each in messages if not _source(sounds, each)}),
    }


def _source(sounds: Sequence[Sound], message: PositionMessage) -> Sound | None:
    time_s = utc_seconds(message["time"])
    sounding = [each for each in sounds if -1 < time_s - each.time_s < SLOT_S - 1]
    nearest = min(sounding, key=lambda each: _error_m(each, message), default=None)
    if nearest and _error_m(nearest, message) <= max(_GHOST_M, message["radius_m"]):
        return nearest
    return None


def _error_m(sound: Sound, message: PositionMessage) -> float:
    return math.dist(FRAME.to_metres(message["latitude"], message["longitude"]), sound[:2])
