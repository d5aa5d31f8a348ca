"""The event message. docs/messages.md describes each field."""

from typing import Literal, TypedDict

from firmware_config.geometry import Ambiguity

Phase = Literal["start", "update", "end"]
EndedBy = Literal["silence", "background", "gap"]
ALARMS = ("gunshot", "siren", "chainsaw", "baby_cry", "glass_break", "smoke_alarm")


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
    ended_by: EndedBy | None
    bearing: float | None
    bearing_sd: float | None
    clip: str | None
