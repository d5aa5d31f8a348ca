"""A user's recordings, each labelled with one direction and nothing else."""

from pathlib import Path

import numpy as np

from firmware_config.array import Array
from firmware_config.errors import EdgeError
from train.sets.channel import read_first_microphone
from train.sets.layout import ARRAY_NAME, DIRECTIONS_NAME, DataSet, Recording, SplitName
from train.sets.table import named_rows, numbers

_PARTS: dict[SplitName, tuple[float, float]] = {
    "train": (0, 0.7),
    "validation": (0.7, 0.85),
    "test": (0.85, 1),
}
_SLICE_S = 0.032
_LOUDEST_SLICES = 10


def read_direction_set(root: Path, array: Array | None) -> DataSet:
    """Each recording is split by time, since there may be only one for each direction."""
    if array is None:
        raise EdgeError(f"{root}: has no {ARRAY_NAME}; give --array the array that recorded it")
    splits: dict[SplitName, list[Recording]] = {name: [] for name in _PARTS}
    rows = named_rows(root / DIRECTIONS_NAME, ("file", "azimuth", "elevation"))
    listed: set[Path] = set()
    for place, (name, *angles) in rows:
        path = root / name.replace("\\", "/")  # As Windows writes a subfolder.
        azimuth, elevation = numbers(place, angles)
        if abs(azimuth) > 360 or abs(elevation) > 90:
            raise EdgeError(f"{place}: {azimuth:g}, {elevation:g} is no direction in degrees")
        if not path.is_file():
            raise EdgeError(f"{place}: there is no recording {name!r}; correct the name")
        if path in listed:
            raise EdgeError(f"{place}: {name!r} is listed twice; give each recording one direction")
        listed.add(path)
        starts_s = _loud_slices(path, array) * _SLICE_S
        for split, shares in _PARTS.items():
            own_s = starts_s[slice(*(round(share * len(starts_s)) for share in shares))]
            if len(own_s):
                label = np.tile([0, (azimuth + 180) % 360 - 180, elevation], (len(own_s), 1))
                spans = np.column_stack([own_s, own_s + _SLICE_S, label])
                splits[split].append(Recording(path, spans, (own_s[0], spans[-1, 1])))
    if not listed:
        raise EdgeError(f"{root / DIRECTIONS_NAME}: lists no recording; add a row for each")
    return DataSet(root, array, (), "dcase2023", splits)


def _loud_slices(path: Path, array: Array) -> np.ndarray:
    """Pauses have no direction. A steady sound has no pauses, and is kept whole."""
    samples, rate_hz = read_first_microphone(path, array)
    edges = np.arange(0, len(samples), _SLICE_S * rate_hz).astype(int)
    power = np.add.reduceat(np.square(samples), edges)
    quiet, loud = np.percentile(power, 10), np.sort(power)[-_LOUDEST_SLICES:].mean()
    if not loud:
        raise EdgeError(f"{path}: is silent; record it again")
    return np.flatnonzero(power > max(loud / 100, min(quiet * 4, loud / 2)))
