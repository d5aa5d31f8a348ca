"""The position message, which docs/hub.md describes, and what the hub keeps with it."""

from datetime import datetime, timezone
from typing import NamedTuple, TypedDict


class PositionMessage(TypedDict):
    schema: int
    id: str
    label: str
    latitude: float
    longitude: float
    radius_m: float
    time: str
    events: list[str]


class Position(NamedTuple):
    message: PositionMessage
    bearings_deg: dict[str, float]  # By device.
    moment_s: float  # When those bearings were heard, in Unix seconds.


def utc_text(time_s: float) -> str:
    time = datetime.fromtimestamp(time_s, timezone.utc)
    return time.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def utc_seconds(text: str) -> float:
    return datetime.fromisoformat(text.replace("Z", "+00:00")).timestamp()
