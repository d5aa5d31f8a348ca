"""What a data set is, and the files that mark its layout."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from firmware_config.array import Array
from firmware_config.errors import EdgeError

ARRAY_NAME, CLASSES_NAME, DIRECTIONS_NAME = "array.toml", "classes.txt", "directions.csv"
SplitName = Literal["train", "validation", "test", "eval"]
MetricsName = Literal["dcase2019", "dcase2023"]


@dataclass(frozen=True, eq=False)
class Recording:
    audio: Path
    spans: np.ndarray  # A row for each label: start_s, stop_s, class, azimuth_deg, elevation_deg.
    part_s: tuple[float, float] = (0, np.inf)  # The stretch that belongs to this split.


@dataclass(frozen=True)
class DataSet:
    root: Path
    array: Array
    classes: tuple[str, ...]  # Empty where only directions are labelled.
    metrics: MetricsName
    splits: dict[SplitName, list[Recording]]
    fold: int | None = None
    is_labelled: bool = True  # The challenge's evaluation sets may come without labels.

    def split(self, name: SplitName) -> list[Recording]:
        if not self.splits.get(name):
            fold = f" in fold {self.fold}" if self.fold else ""
            raise EdgeError(f"{self.root}: has no {name} files{fold}; copy the whole set")
        return self.splits[name]

    def check_has_classes(self) -> None:
        if not self.classes:
            raise EdgeError(f"{self.root}: has directions but no classes; train ssl-rc on it")


def audio_format(array: Array) -> str:
    return "foa" if array.ambisonics else "mic"
