"""Messages on stdout: a JSON line each, or rows of a table for a person."""

import json

from edge.events.message import Message

_ROW = "{:>9}  {:>5}  {:<6}  {:<14}  {:>10}  {:>7}  {:>9}  {:>8}"
_HEADINGS = ("time (s)", "event", "phase", "label", "confidence", "azimuth", "elevation", "dBFS")


def print_json(message: Message) -> None:
    print(json.dumps(message), flush=True)


def print_headings(with_file: bool) -> None:
    print(_ROW.format(*_HEADINGS) + "  file" * with_file, flush=True)


def print_row(message: Message) -> None:
    row = _ROW.format(
        f"{message['t']:.2f}",
        message["id"].rpartition("-")[2],
        message["phase"],
        printable(message["label"]),
        f"{message['confidence']:.2f}",
        degrees(message["azimuth"]),
        degrees(message["elevation"]),
        f"{message['level_db']:.0f}",
    )
    file = message.get("file")
    print(f"{row}  {printable(str(file))}" if file else row, flush=True)


def printable(text: str) -> str:
    """With control characters spelt out, since a terminal would obey them."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def degrees(angle: float | None) -> str:
    return "-" if angle is None else f"{round(angle)}°"
