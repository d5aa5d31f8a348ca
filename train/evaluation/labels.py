"""Read the DCASE label formats."""

import csv
import math
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from edge.localize.geometry import azimuth_elevation_deg
from firmware_config.errors import EdgeError

TAU_CLASSES = (
    *("knock", "drawer", "clearthroat", "phone", "keysDrop", "speech"),
    *("keyboard", "pageturn", "cough", "doorslam", "laughter"),
)
_TAU_COLUMNS = ("sound_event_recording", "start_time", "end_time", "azi", "ele")
_TAU_FRAMES_PER_S = 50
TAU_FRAMES = 3000
_MOST_FRAMES = 864_000  # A day, in 100 ms frames.


class Label(NamedTuple):
    frame: int
    class_index: int
    azimuth_deg: float
    elevation_deg: float


def read_tau_reference(path: Path) -> list[Label]:
    """Events with times, as a label for each 20 ms frame, both ends included."""
    rows = _rows(path)
    place, header = next(rows, (str(path), []))
    header = [name.lower() for name in header]
    if not set(_TAU_COLUMNS) <= set(header):
        raise EdgeError(f"{place}: the first line must name {','.join(_TAU_COLUMNS)}, with commas")
    labels = []
    for place, cells in rows:
        _check_width(place, cells, len(header))
        name, *numbers = (cells[header.index(column)] for column in _TAU_COLUMNS)
        if name not in TAU_CLASSES:
            raise EdgeError(f"{place}: unknown class {name!r}; use one of {', '.join(TAU_CLASSES)}")
        start_s, end_s, azimuth, elevation = _numbers(place, numbers)
        if not 0 <= start_s <= end_s:
            raise EdgeError(f"{place}: times must run forward from 0, not {start_s} to {end_s}")
        stop = min(math.ceil(end_s * _TAU_FRAMES_PER_S) + 1, TAU_FRAMES)
        for frame in range(math.floor(start_s * _TAU_FRAMES_PER_S), stop):
            labels.append(Label(frame, TAU_CLASSES.index(name), azimuth, elevation))
    return labels


def read_tau_predictions(path: Path) -> list[Label]:
    """frame, class, azimuth, elevation"""
    labels = []
    for place, cells in _rows(path):
        _check_width(place, cells, 4)
        labels.append(_label(place, len(TAU_CLASSES), *_numbers(place, cells)))
    return [label for label in labels if label.frame < TAU_FRAMES]


def read_frames(path: Path, classes: int) -> list[Label]:
    """From 2020 on: frame, class, source, then two angles or x, y, z, and perhaps a distance."""
    rows = [(place, _numbers(place, cells)) for place, cells in _rows(path)]
    if not rows:
        return []
    for place, numbers in rows:
        _check_width(place, numbers, min(max(len(rows[0][1]), 5), 7))
    cartesian = _is_cartesian(rows)
    labels = []
    for place, (frame, class_index, _, *where) in rows:
        angles = azimuth_elevation_deg(*where[:3]) if cartesian else where[:2]
        labels.append(_label(place, classes, frame, class_index, *angles))
    return labels


def _is_cartesian(rows: list[tuple[str, list[float]]]) -> bool:
    """Six columns are either form. Vectors are short, and angles and distances whole or large."""
    place, first = rows[0]
    if len(first) != 6:
        return len(first) == 7
    values = [value for _, numbers in rows for value in numbers[3:]]
    if max(map(abs, values)) > 2:
        return False
    if all(value.is_integer() for value in values):
        raise EdgeError(
            f"{place}: the last three columns could be x, y, z or azimuth, elevation, distance; "
            "add a seventh column of 0 for the first, or drop the distance for the second"
        )
    return True


def _rows(path: Path) -> Iterator[tuple[str, list[str]]]:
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


def _check_width(place: str, cells: list[str] | list[float], width: int) -> None:
    if len(cells) != width:
        raise EdgeError(f"{place}: needs {width} values with commas between, and has {len(cells)}")


def _numbers(place: str, cells: list[str]) -> list[float]:
    try:
        numbers = [float(cell) for cell in cells]
    except ValueError as error:
        raise EdgeError(f"{place}: {error}; write plain numbers with commas between") from error
    if not all(map(math.isfinite, numbers)):
        raise EdgeError(f"{place}: has a value that is not finite; correct it")
    return numbers


def _label(
    place: str, classes: int, frame: float, class_index: float, azimuth: float, elevation: float
) -> Label:
    if not (frame.is_integer() and 0 <= frame < _MOST_FRAMES):
        raise EdgeError(f"{place}: frame {frame:g} is not a whole number below {_MOST_FRAMES}")
    if not (class_index.is_integer() and 0 <= class_index < classes):
        raise EdgeError(f"{place}: unknown class {class_index:g}; use 0 to {classes - 1}")
    return Label(int(frame), int(class_index), azimuth, elevation)
