"""Events as a CSV file: a row for each, with its final label and direction."""

import csv
import io
from collections.abc import Iterable, Mapping
from typing import Any

COLUMNS = (
    "file",
    "onset",
    "offset",
    "label",
    "confidence",
    "azimuth",
    "elevation",
    "ambiguity",
    "level_db",
    "ended_by",
    "bearing",
    "bearing_sd",
    "clip",
)
_FORMULA_SIGNS = tuple("=+-@\uff1d\uff0b\uff0d\uff20")  # The full-width ones count in East Asia.


def csv_header() -> str:
    return ",".join(COLUMNS) + "\r\n"


def csv_rows(file: str, messages: Iterable[Mapping[str, Any]]) -> str:
    events = [{**each, "file": file} for each in messages if each["phase"] == "end"]
    events.sort(key=lambda event: event["onset"])
    rows = io.StringIO()
    writer = csv.writer(rows, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerows([spreadsheet_cell(event[column]) for column in COLUMNS] for event in events)
    return rows.getvalue()


def spreadsheet_cell(value: object) -> object:
    """A spreadsheet would run text that looks like a formula, unless an apostrophe leads it."""
    if isinstance(value, str) and value.lstrip().startswith(_FORMULA_SIGNS):
        return f"'{value}"
    return value
