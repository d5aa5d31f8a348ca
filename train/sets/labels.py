"""Read the DCASE label formats."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple
from unicodedata import normalize

import numpy as np

from firmware_config.errors import EdgeError
from firmware_config.geometry import azimuth_elevation_deg
from firmware_config.text_file import read_text
from train.sets.table import (
    THOUSANDS,
    check_width,
    named_rows,
    numbers,
    rows,
    two_readings,
)

TAU_CLASSES = (
    *("knock", "drawer", "clearthroat", "phone", "keysDrop", "speech"),
    *("keyboard", "pageturn", "cough", "doorslam", "laughter"),
)
_TAU_COLUMNS = ("sound_event_recording", "start_time", "end_time", "azi", "ele")
FRAMES_PER_S = {"dcase2019": 50, "dcase2023": 10}
TAU_FRAMES = 3000
_MOST_FRAMES = 864_000  # A day, in 100 ms frames.
_LARGEST_CLASS_LIST_MB = 1


class Label(NamedTuple):
    frame: int
    class_index: int
    azimuth_deg: float
    elevation_deg: float


def files_by_stem(folder: Path, *suffixes: str) -> dict[str, Path]:
    paths: dict[str, Path] = {}
    for path in sorted(folder.rglob("*")):
        hidden = any(part.startswith(".") for part in path.relative_to(folder).parts)
        if hidden or path.suffix.lower() not in suffixes:
            continue
        if paths.setdefault(path.stem, path) != path:
            raise EdgeError(f"{path}: has the same name as {paths[path.stem]}; remove one")
    if not paths:
        raise EdgeError(f"{folder}: no {suffixes[0]} files here; check the path")
    return paths


def read_class_names(path: Path) -> tuple[str, ...]:
    """One name a line, in the order of their numbers."""
    lines = normalize("NFC", read_text(path, _LARGEST_CLASS_LIST_MB)).splitlines()
    names = tuple(filter(None, map(str.strip, lines)))
    if not names or len(set(names)) < len(names):
        raise EdgeError(f"{path}: must name each class once, on a line of its own")
    return names


def read_tau_spans(path: Path, classes: Sequence[str] = TAU_CLASSES) -> np.ndarray:
    """A row for each event: start_s, stop_s, class, azimuth_deg, elevation_deg."""
    spans = []
    for place, (name, *cells) in named_rows(path, _TAU_COLUMNS):
        if (name := normalize("NFC", name)) not in classes:
            raise EdgeError(f"{place}: unknown class {name!r}; use one of {', '.join(classes)}")
        start_s, end_s, azimuth, elevation = numbers(place, cells)
        if not 0 <= start_s <= end_s <= _MOST_FRAMES / 10:
            raise EdgeError(
                f"{place}: times must run forward from 0, within a day, not {start_s} to {end_s}"
            )
        if abs(elevation) > 90:
            raise EdgeError(f"{place}: an elevation of {elevation:g}; are ele and azi swapped?")
        spans.append((start_s, end_s, classes.index(name), azimuth, elevation))
    return np.reshape(spans, (-1, 5))


def tau_labels(spans: np.ndarray) -> list[Label]:
    """A label for each 20 ms frame of the first minute, with both ends of an event included."""
    labels, rate = [], FRAMES_PER_S["dcase2019"]
    for start_s, end_s, class_index, *angles in spans.tolist():
        stop = min(math.ceil(end_s * rate) + 1, TAU_FRAMES)
        frames = range(math.floor(start_s * rate), stop)
        labels += [Label(frame, int(class_index), *angles) for frame in frames]
    return labels


def frame_labels(spans: np.ndarray, frames_per_s: int) -> list[Label]:
    """A label for each frame whose centre lies in a span, in order of time."""
    edges = np.ceil(spans[:, :2] * frames_per_s - 0.5).clip(0).astype(int).tolist()
    labels = [
        Label(frame, int(class_index), *angles)
        for (start, stop), (class_index, *angles) in zip(edges, spans[:, 2:].tolist(), strict=True)
        for frame in range(start, stop)
    ]
    return sorted(labels, key=lambda label: label.frame)


def read_tau_predictions(path: Path, classes: int = len(TAU_CLASSES)) -> list[Label]:
    """frame, class, azimuth, elevation"""
    labels = []
    for place, values in _frame_rows(path):
        check_width(place, values, 4)
        labels.append(_label(place, classes, *values))
    return [label for label in labels if label.frame < TAU_FRAMES]


def read_frames(path: Path, classes: int) -> list[Label]:
    """From 2020 on: frame, class, source, then two angles or x, y, z, and perhaps a distance.

    Predictions may also be frame, class and two angles, which the 2024 baseline reads.
    """
    table = list(_frame_rows(path))
    if not table:
        return []
    for place, values in table:
        check_width(place, values, min(max(len(table[0][1]), 4), 7))
    cartesian = _is_cartesian(table)
    labels = []
    for place, (frame, class_index, *rest) in table:
        where = rest[1:] if len(rest) > 2 else rest
        angles = azimuth_elevation_deg(*where[:3]) if cartesian else where[:2]
        labels.append(_label(place, classes, frame, class_index, *angles))
    return labels


def _frame_rows(path: Path) -> Iterator[tuple[str, list[float]]]:
    for place, cells in rows(path):
        # A program that writes frame 1 as 1.000 writes the class with decimals too.
        if THOUSANDS.fullmatch(cells[0]) and "".join(cells[1:2]).isdigit():
            raise two_readings(place, cells[0])
        yield place, numbers(place, cells)


def _is_cartesian(table: list[tuple[str, list[float]]]) -> bool:
    """Six columns are either form. Vectors are short, and angles and distances whole or large."""
    place, first = table[0]
    if len(first) != 6:
        return len(first) == 7
    values = [value for _, row in table for value in row[3:]]
    if max(map(abs, values)) > 2:
        return False
    if all(value.is_integer() for value in values):
        raise EdgeError(
            f"{place}: the last three columns could be x, y, z or azimuth, elevation, distance; "
            "add a seventh column of 0 for the first, or drop the distance for the second"
        )
    return True


def _label(
    place: str, classes: int, frame: float, class_index: float, azimuth: float, elevation: float
) -> Label:
    if not (frame.is_integer() and 0 <= frame < _MOST_FRAMES):
        raise EdgeError(f"{place}: frame {frame:g} is not a whole number below {_MOST_FRAMES}")
    if not (class_index.is_integer() and 0 <= class_index < classes):
        raise EdgeError(f"{place}: unknown class {class_index:g}; use 0 to {classes - 1}")
    return Label(int(frame), int(class_index), azimuth, elevation)
