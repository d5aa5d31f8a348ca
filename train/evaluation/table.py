"""Read a CSV file strictly, so that every fault is named with its file and line."""

import csv
import math
from collections.abc import Iterator, Sequence
from pathlib import Path

from firmware_config.errors import EdgeError


def rows(path: Path) -> Iterator[tuple[str, list[str]]]:
    """Each row that is not blank, with its file and line."""
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            reader = csv.reader(file)
            for row in reader:
                cells = [cell.strip() for cell in row]
                while cells and not cells[-1]:
                    cells.pop()
                if cells:
                    yield f"{path}, line {reader.line_num}", cells
    except (UnicodeDecodeError, csv.Error) as error:
        raise EdgeError(f"{path}: not UTF-8 CSV ({error}); save it as that") from error


def named_rows(path: Path, columns: Sequence[str]) -> Iterator[tuple[str, list[str]]]:
    """The cells under these headings, in whatever order the file has them."""
    remaining = rows(path)
    place, header = next(remaining, (str(path), []))
    header = [name.lower() for name in header]
    if any(header.count(name) != 1 for name in columns):
        raise EdgeError(f"{place}: the first line must name {','.join(columns)}, with commas")
    for place, cells in remaining:
        check_width(place, cells, len(header))
        yield place, [cells[header.index(column)] for column in columns]


def check_width(place: str, cells: Sequence[object], width: int) -> None:
    if len(cells) != width:
        raise EdgeError(f"{place}: needs {width} values with commas between, and has {len(cells)}")


def numbers(place: str, cells: Sequence[str]) -> list[float]:
    try:
        values = [float(cell) for cell in cells]
    except ValueError as error:
        raise EdgeError(f"{place}: {error}; write plain numbers with commas between") from error
    if not all(map(math.isfinite, values)):
        raise EdgeError(f"{place}: has a value that is not finite; correct it")
    return values
