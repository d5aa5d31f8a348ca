"""Tell a data set from folders of clips, and read it."""

from collections.abc import Sequence
from pathlib import Path

from firmware_config.array import Array
from firmware_config.array_file import load_array
from firmware_config.errors import EdgeError
from train.sets.dcase import is_dcase_set, read_dcase_sets
from train.sets.directions import read_direction_set
from train.sets.layout import ARRAY_NAME, DIRECTIONS_NAME, DataSet


def is_data_set(root: Path) -> bool:
    return (root / DIRECTIONS_NAME).exists() or is_dcase_set(root)


def read_data_set(
    roots: Sequence[Path], array: Array | None, fold: int, expected: Array | None = None
) -> DataSet:
    """The array is the one given, else the set's own, else a model's `expected` one."""
    if array is None and (roots[0] / ARRAY_NAME).exists():
        array = load_array(roots[0] / ARRAY_NAME)
    if len(roots) == 1 and (roots[0] / DIRECTIONS_NAME).exists():
        return read_direction_set(roots[0], array or expected)
    for root in roots:
        if not is_dcase_set(root):
            raise EdgeError(
                f"{root}: not a set of labelled array recordings; name the folder that holds "
                "metadata_dev and mic_dev or foa_dev, or make one from clips with edge-synth"
            )
    return read_dcase_sets(roots, array, fold, expected)
