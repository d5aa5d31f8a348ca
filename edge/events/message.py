"""The event message. docs/messages.md describes each field."""

from typing import Literal, TypedDict

from firmware_config.geometry import Ambiguity

Phase = Literal["start", "update", "end"]


class Message(TypedDict):
    schema: int
    device: str
    id: str
    seq: int
    phase: Phase
    label: str
    confidence: float
    azimuth: float | None
    elevation: float | None
    ambiguity: Ambiguity
    level_db: float
    onset: float
    offset: float | None
    t: float
    time: str
