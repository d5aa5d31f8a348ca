"""Tell a data set from folders of clips, and read it."""

from collections.abc import Sequence
from pathlib import Path

from edge.inference.manifest import ModelDescription
from firmware_config.array import Array
from firmware_config.array_file import load_array
from firmware_config.errors import EdgeError
from train.sets.dcase import (
    has_only_evaluation_set,
    is_dcase_set,
    read_dcase_sets,
    read_evaluation_sets,
)
from train.sets.directions import read_direction_set
from train.sets.layout import ARRAY_NAME, DIRECTIONS_NAME, DataSet, Recording, SplitName


def is_data_set(root: Path) -> bool:
    return (root / DIRECTIONS_NAME).exists() or is_dcase_set(root)


def read_data_set(
    roots: Sequence[Path], array: Array | None, fold: int, expected: Array | None = None
) -> DataSet:
    """The array is the one given, else the set's own, else a model's `expected` one."""
    array = array or _own_array(roots[0])
    if len(roots) == 1 and (roots[0] / DIRECTIONS_NAME).exists():
        return read_direction_set(roots[0], array or expected)
    for root in roots:
        if not is_dcase_set(root):
            raise EdgeError(
                f"{root}: not a set of labelled array recordings; name the folder that holds "
                "metadata_dev and mic_dev or foa_dev, or make one from clips with edge-synth"
            )
    return read_dcase_sets(roots, array, fold, expected)


def read_for_scoring(
    roots: Sequence[Path], array: Array | None, split: SplitName, description: ModelDescription
) -> tuple[DataSet, list[Recording]]:
    """The fold is the model's own, since the others' test files were among its training files."""
    expected = description.fixed_array.array if description.fixed_array else None
    if split == "eval" or (split == "test" and has_only_evaluation_set(roots[0])):
        array = array or _own_array(roots[0])
        data = read_evaluation_sets(roots, array, expected, description.classes)
        return data, data.split("eval")
    data = read_data_set(roots, array, description.fold or 1, expected)
    return data, data.split(split)


def _own_array(root: Path) -> Array | None:
    return load_array(root / ARRAY_NAME) if (root / ARRAY_NAME).exists() else None
