"""Read the TAU 2019 and DCASE 2020 to 2024 folders as published, and sets made by edge-synth."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from edge.inference.fixed_array import same_geometry
from firmware_config.array import Array
from firmware_config.array_file import load_array
from firmware_config.errors import EdgeError
from train.sets.labels import (
    TAU_CLASSES,
    files_by_stem,
    read_class_names,
    read_frames,
    read_tau_spans,
)
from train.sets.layout import ARRAY_NAME, CLASSES_NAME, DataSet, Recording, SplitName, audio_format

_LABEL_FOLDERS = ("metadata_dev", "metadata")
_AUDIO_FOLDERS = {"mic": ("mic_dev", "mic"), "foa": ("foa_dev", "foa")}
_FRAME_S = 0.1
_VALIDATION_EVERY = 10
_CLASSES_2020 = (
    *("alarm", "crying_baby", "crash", "barking_dog", "running_engine", "female_scream"),
    *("female_speech", "burning_fire", "footsteps", "knocking_on_door", "male_scream"),
    *("male_speech", "ringing_phone", "piano"),
)
_CLASSES_2021 = tuple(n for n in _CLASSES_2020 if n not in ("running_engine", "burning_fire"))
_CLASSES_2022 = (
    *("female_speech", "male_speech", "clapping", "telephone", "laughter", "domestic_sounds"),
    *("footsteps", "door", "music", "musical_instrument", "water_tap", "bell", "knock"),
)


def is_dcase_set(root: Path) -> bool:
    """Folders of clips may have a class called metadata or mic, but hardly both."""
    synthetic = _folder(root, ["metadata"]) and _folder(root, ["mic", "foa"])
    return bool(synthetic or _folder(root, ["metadata_dev", "mic_dev", "foa_dev"]))


def read_dcase_sets(
    roots: Sequence[Path], array: Array | None, fold: int, expected: Array | None
) -> DataSet:
    """Several sets of one kind are joined, as real and synthetic ones are from 2022 on."""
    if array is None and expected and _folder(roots[0], _AUDIO_FOLDERS[audio_format(expected)]):
        array = expected
    array = array or load_array("tau-mic" if _folder(roots[0], _AUDIO_FOLDERS["mic"]) else "ambix")
    first, *others = sets = [_read_set(root, array, fold) for root in roots]
    for other in others:
        if other.classes != first.classes:
            raise EdgeError(f"{other.root}: has other classes than {first.root}; train on one")
    splits = {name: [r for each in sets for r in each.splits[name]] for name in first.splits}
    if not splits["validation"] and len(splits["train"]) > 1:
        splits["validation"] = splits["train"][::_VALIDATION_EVERY]
        del splits["train"][::_VALIDATION_EVERY]
    return DataSet(first.root, first.array, first.classes, first.metrics, splits, first.fold)


def _read_set(root: Path, array: Array, fold: int) -> DataSet:
    if (root / ARRAY_NAME).exists() and not same_geometry(array, load_array(root / ARRAY_NAME)):
        raise EdgeError(f"{root}: was made for another array than {array.name!r}; see {ARRAY_NAME}")
    audio_folder = _needed(root, _AUDIO_FOLDERS[audio_format(array)], f"array {array.name!r}")
    label_folder = _needed(root, _LABEL_FOLDERS, "the labels")
    audio = files_by_stem(audio_folder, ".wav", ".flac")
    labels = files_by_stem(label_folder, ".csv")
    for stem in sorted(labels.keys() - audio.keys()):
        raise EdgeError(
            f"{labels[stem]}: its recording is missing from {audio_folder}; "
            "unpack every part of the set, or remove the label file"
        )
    from_2019 = next(iter(audio)).startswith("split")
    classes = TAU_CLASSES if from_2019 else _published_classes(next(iter(audio.values())))
    if (root / CLASSES_NAME).exists():
        classes = read_class_names(root / CLASSES_NAME)
    splits: dict[SplitName, list[Recording]] = {"train": [], "validation": [], "test": []}
    for stem, path in audio.items():
        if stem not in labels:
            raise EdgeError(
                f"{path}: its label file {stem}.csv is missing from {label_folder}; "
                "copy it there, or remove the recording"
            )
        if from_2019:
            split, spans = _split_2019(path, fold), read_tau_spans(labels[stem], classes)
        else:
            split, spans = _later_split(path), _spans_of_frames(labels[stem], len(classes))
        splits[split].append(Recording(path, spans))
    if from_2019:
        return DataSet(root, array, classes, "dcase2019", splits, fold)
    return DataSet(root, array, classes, "dcase2023", splits)


def _folder(root: Path, names: Sequence[str]) -> Path | None:
    return next((root / name for name in names if (root / name).is_dir()), None)


def _needed(root: Path, names: Sequence[str], purpose: str) -> Path:
    if folder := _folder(root, names):
        return folder
    raise EdgeError(f"{root}: has no {names[0]} folder for {purpose}; unpack it there")


def _split_2019(path: Path, fold: int) -> SplitName:
    """Fold n tests on split n, validates on the next, and trains on the other two."""
    found = re.match(r"split([1-4])_", path.name)
    if not found:
        raise EdgeError(f"{path}: its name does not begin with split1_ to split4_; rename it")
    order: tuple[SplitName, ...] = ("test", "validation", "train", "train")
    return order[(int(found[1]) - fold) % 4]


def _is_from_2020(path: Path) -> bool:
    return bool(re.search(r"_ov\d$", path.stem))


def _published_classes(path: Path) -> tuple[str, ...]:
    if path.parent.name in ("dev-train", "dev-val", "dev-test"):
        return _CLASSES_2021
    return _CLASSES_2020 if _is_from_2020(path) else _CLASSES_2022


def _later_split(path: Path) -> SplitName:
    """The folder says it from 2021 on, and the fold's number before."""
    marks: dict[str, SplitName] = {"fold4_": "test"}
    name = path.name
    if path.parent.name.startswith("dev-"):
        marks, name = {"dev-test": "test", "dev-val": "validation"}, path.parent.name
    elif _is_from_2020(path):
        marks = {"fold1_": "test", "fold2_": "validation"}
    return next((split for mark, split in marks.items() if name.startswith(mark)), "train")


def _spans_of_frames(path: Path, classes: int) -> np.ndarray:
    labels = np.array(read_frames(path, classes)).reshape(-1, 4)
    return np.column_stack([labels[:, 0] * _FRAME_S, (labels[:, 0] + 1) * _FRAME_S, labels[:, 1:]])
