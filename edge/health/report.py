"""The microphones' health, as the status, the view and edge-doctor show it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from firmware_config.geometry import Ambiguity

State = Literal["ok", "dead", "clipping", "incoherent"]

ALL_ZEROS = (
    "the microphones' channels hold only zeros; unmute the card, and check that its firmware "
    "gives raw channels and that the array names them"
)
ONLY_HISS = (
    "the microphones' channels hold only the converter's own hiss; check the microphones' power "
    "and cable, and the card's mixer"
)
COPIES = (
    "the microphones' channels are copies of one signal, which has no direction; capture the raw "
    "channels, from hw: and not plughw: or default"
)
MOVED = (
    "the channels have moved: a microphone's place is empty and a spare channel is live, so no "
    "directions are given; restart to open the card again, or measure it with edge-calibrate"
)
_COMPLAINTS: dict[State, str] = {
    "dead": "is dead",
    "clipping": "is clipping",
    "incoherent": "does not hear what the others hear",
}


@dataclass(frozen=True)
class Microphone:
    channel: int  # In the stream.
    state: State
    level_db: float  # dBFS over the last quarter of a second, before the array's gains.
    in_use: bool = True


@dataclass(frozen=True)
class Health:
    microphones: tuple[Microphone, ...]
    fault: str | None  # What is wrong and how to fix it, if anything is.
    ambiguity: Ambiguity  # Of the microphones in use.
    is_deaf: bool = False  # Every microphone gives zeros, or hiss in the last bits.


def describe(microphones: Sequence[Microphone], directions_lost: bool) -> str | None:
    """One sentence on the microphones that are not ok."""
    faulty = [each for each in microphones if each.state != "ok"]
    if not faulty:
        return None
    findings = [
        f"channel {each.channel} {_COMPLAINTS[each.state]}{'' if each.in_use else ' (left out)'}"
        for each in faulty
    ]
    if directions_lost:
        findings.append("so no directions are given")
    fixes = dict.fromkeys(
        "lower the capture gain" if each.state == "clipping" else "check the wiring and the mixer"
        for each in faulty
    )
    return f"{', '.join(findings)}; {', and '.join(fixes)}"
