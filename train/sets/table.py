"""Read a CSV file strictly, so that every fault is named with its file and line."""

import csv
import io
import math
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from firmware_config.errors import EdgeError
from firmware_config.text_file import read_text

_LARGEST_MB = 64
# The first in the first line counts. A comma before a digit may be a decimal one.
_DELIMITER = re.compile(r"[;\t]|,(?!\d)")
_DECIMAL_COMMA = re.compile(r"[-+\u2212]?\d+,\d+(e[-+]?\d+)?", re.IGNORECASE)
THOUSANDS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")


def rows(path: Path) -> Iterator[tuple[str, list[str]]]:
    """Each row that is not blank, with its file and line, and without empty cells at its end."""
    return ((place, cells) for place, cells, _ in _rows_and_widths(path))


def named_rows(path: Path, columns: Sequence[str]) -> Iterator[tuple[str, list[str]]]:
    """The cells under these headings, in whatever order the file has them."""
    remaining = _rows_and_widths(path)
    place, header, header_width = next(remaining, (str(path), [], 0))
    header = [name.lower().replace(" ", "_") for name in header]
    if wrong := [name for name in columns if header.count(name) != 1]:
        fault = f"has {wrong[0]} twice" if wrong[0] in header else f"lacks {wrong[0]}"
        raise EdgeError(f"{place}: the first line must name {','.join(columns)}, and {fault}")
    indices = [header.index(column) for column in columns]
    for place, cells, width in remaining:
        if width == header_width:  # A last column, such as of notes, may be left empty.
            cells += [""] * (len(header) - len(cells))
        check_width(place, cells, len(header))
        yield place, [cells[index] for index in indices]


def check_width(place: str, cells: Sequence[object], width: int) -> None:
    if len(cells) != width:
        raise EdgeError(f"{place}: needs {width} values, and has {len(cells)}; correct that row")


def numbers(place: str, cells: Sequence[str]) -> list[float]:
    values = []
    for cell in cells:
        try:
            values.append(float(cell.replace("\u2212", "-")))  # Nordic spreadsheets' minus.
        except ValueError as error:
            if THOUSANDS.fullmatch(cell):
                raise two_readings(place, cell) from error
            cause = f"{cell[:40]!r} is not a number" if cell else "a number is missing"
            raise EdgeError(
                f"{place}: {cause}; write plain numbers such as -12.5, with no units or titles"
            ) from error
    if not all(map(math.isfinite, values)):
        raise EdgeError(f"{place}: has a value that is not finite; correct it")
    return values


def two_readings(place: str, cell: str) -> EdgeError:
    return EdgeError(
        f"{place}: {cell} could be decimals or thousands; "
        "save numbers with a decimal point and no separator for thousands"
    )


def _rows_and_widths(path: Path) -> Iterator[tuple[str, list[str], int]]:
    text = read_text(path, _LARGEST_MB)
    found = _DELIMITER.search(text.lstrip().partition("\n")[0].rstrip())
    delimiter = found[0] if found else ","
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
    last_line = 0
    try:
        for row in reader:
            cells, last_line = [cell.strip() for cell in row], reader.line_num
            while cells and not cells[-1]:
                cells.pop()
            if "," in "".join(cells):
                cells = [_with_a_point(cell, delimiter) for cell in cells]
            if cells and cells != ["sep="]:  # Excel's way to declare the delimiter.
                yield f"{path}, line {last_line}", cells, len(row)
    except csv.Error as error:
        raise EdgeError(
            f"{path}, line {last_line + 1}: not valid CSV ({error}); check that row's quotes"
        ) from error


def _with_a_point(cell: str, delimiter: str) -> str:
    """Semicolons are used where the comma is decimal. Elsewhere 1,234 is left to be refused."""
    if _DECIMAL_COMMA.fullmatch(cell) and (delimiter == ";" or not THOUSANDS.fullmatch(cell)):
        return cell.replace(",", ".")
    return cell
