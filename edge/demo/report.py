"""Show what was found in the demo's scene beside the truth."""

import numpy as np

from edge.demo.scene import TRUTH, Truth
from edge.events.message import Message
from edge.publish.stdout import degrees
from firmware_config.geometry import angle_deg, unit_vector

_SAME_ONSET_S = 0.5


def error_deg(truth: Truth, event: Message) -> float:
    true = unit_vector(truth.azimuth_deg, truth.elevation_deg)
    found = unit_vector(event["azimuth"] or 0, event["elevation"] or 0)
    return float(angle_deg(true, found))


def pair_up(messages: list[Message]) -> list[tuple[Truth | None, Message | None]]:
    """Each true sound with the event that began with it, then the events left over."""
    events = [message for message in messages if message["phase"] == "end"]
    pairs: list[tuple[Truth | None, Message | None]] = []
    for truth in TRUTH:
        near = [each for each in events if abs(each["onset"] - truth.onset_s) < _SAME_ONSET_S]
        errors = [error_deg(truth, each) for each in near]
        pairs.append((truth, events.pop(events.index(near[np.argmin(errors)])) if near else None))
    return pairs + [(None, event) for event in events]


def print_comparison(messages: list[Message], to_stderr: bool) -> None:
    from rich.console import Console
    from rich.table import Table

    table = Table("played", "found", "error", title="label, onset, azimuth, elevation")
    for truth, event in pair_up(messages):
        played = found = "nothing"
        if truth:
            played = _cell(truth.label, truth.onset_s, truth.azimuth_deg, truth.elevation_deg)
        if event:
            found = _cell(event["label"], event["onset"], event["azimuth"], event["elevation"])
        table.add_row(played, found, f"{error_deg(truth, event):.1f}°" if truth and event else "")
    Console(stderr=to_stderr, markup=False).print(table)


def _cell(label: str, onset_s: float, azimuth: float | None, elevation: float | None) -> str:
    return f"{label:<8} {onset_s:5.2f} s {degrees(azimuth):>5} {degrees(elevation):>4}"
