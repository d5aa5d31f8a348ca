"""Read the TAU 2019 and DCASE 2020 to 2024 folders as published, and sets made by edge-synth."""

import re
from collections.abc import Sequence
from dataclasses import replace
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
from train.sets.layout import (
    ARRAY_NAME,
    CLASSES_NAME,
    DataSet,
    MetricsName,
    Recording,
    SplitName,
    audio_format,
)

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
    synthetic = (root / "metadata").is_dir() and _folder(root, ["mic", "foa"])
    return bool(synthetic or _has_part(root, "dev") or _has_part(root, "eval"))


def has_only_evaluation_set(root: Path) -> bool:
    return _has_part(root, "eval") and not _folder(root, [*_names("mic"), *_names("foa")])


def read_dcase_sets(
    roots: Sequence[Path], array: Array | None, fold: int, expected: Array | None
) -> DataSet:
    """Several sets of one kind are joined, as real and synthetic ones are from 2022 on."""
    array = array or _array_of(roots[0], "dev", expected)
    data = _joined([_read_development_set(root, array, fold) for root in roots])
    splits = data.splits
    if not splits["validation"] and len(splits["train"]) > 1:
        splits["validation"] = splits["train"][::_VALIDATION_EVERY]
        del splits["train"][::_VALIDATION_EVERY]
    return data


def read_evaluation_sets(
    roots: Sequence[Path], array: Array | None, expected: Array | None, named: tuple[str, ...]
) -> DataSet:
    """From the `_eval` folders. `named` holds the classes of the model that is to be scored."""
    array = array or _array_of(roots[0], "eval", expected)
    return _joined([_read_evaluation_set(root, array, named) for root in roots])


def _array_of(root: Path, part: str, expected: Array | None) -> Array:
    if expected and _folder(root, _names(audio_format(expected), part)):
        return expected
    return load_array("tau-mic" if _folder(root, _names("mic", part)) else "ambix")


def _joined(sets: Sequence[DataSet]) -> DataSet:
    first = sets[0]
    for other in sets:
        if other.classes != first.classes:
            raise EdgeError(f"{other.root}: has other classes than {first.root}; train on one")
    splits = {name: [r for each in sets for r in each.splits[name]] for name in first.splits}
    return replace(first, splits=splits, is_labelled=all(each.is_labelled for each in sets))


def _read_development_set(root: Path, array: Array, fold: int) -> DataSet:
    audio = _audio_files(root, array, "dev")
    from_2019 = _is_from_2019(audio[0])
    classes = _listed_classes(root) or _published_classes(audio[0])
    splits: dict[SplitName, list[Recording]] = {"train": [], "validation": [], "test": []}
    for each in _labelled(audio, _needed(root, _names("metadata"), "the labels"), classes):
        splits[_split_2019(each.audio, fold) if from_2019 else _later_split(each.audio)] += [each]
    if from_2019:
        return DataSet(root, array, classes, "dcase2019", splits, fold)
    return DataSet(root, array, classes, "dcase2023", splits)


def _read_evaluation_set(root: Path, array: Array, named: tuple[str, ...]) -> DataSet:
    audio = _audio_files(root, array, "eval")
    classes = _listed_classes(root) or _evaluation_classes(root, audio[0], named)
    labels = _folder(root, _names("metadata", "eval"))
    recordings = [Recording(path, np.empty((0, 5))) for path in audio]
    if labels:
        recordings = _labelled(audio, labels, classes)
    metrics: MetricsName = "dcase2019" if _is_from_2019(audio[0]) else "dcase2023"
    return DataSet(root, array, classes, metrics, {"eval": recordings}, is_labelled=bool(labels))


def _evaluation_classes(root: Path, audio: Path, named: tuple[str, ...]) -> tuple[str, ...]:
    """The files of 2020, and those from 2022 on, have names that do not tell their year."""
    if _is_from_2019(audio) or audio.parent.name == "eval-test":
        return _published_classes(audio)
    if development := _folder(root, _names("metadata")):
        return _published_classes(next(iter(files_by_stem(development, ".csv").values())))
    for classes in (_CLASSES_2020, _CLASSES_2021, _CLASSES_2022):
        if set(classes) == set(named):
            return classes
    if not named:
        return _CLASSES_2020  # A model that names nothing needs only room for every number.
    raise EdgeError(
        f"{root}: does not tell which year's classes it has; "
        f"unpack metadata_dev there too, or list them in {CLASSES_NAME}"
    )


def _audio_files(root: Path, array: Array, part: str) -> list[Path]:
    if (root / ARRAY_NAME).exists() and not same_geometry(array, load_array(root / ARRAY_NAME)):
        raise EdgeError(f"{root}: was made for another array than {array.name!r}; see {ARRAY_NAME}")
    folder = _needed(root, _names(audio_format(array), part), f"array {array.name!r}")
    return list(files_by_stem(folder, ".wav", ".flac").values())


def _labelled(audio: Sequence[Path], folder: Path, classes: Sequence[str]) -> list[Recording]:
    labels = files_by_stem(folder, ".csv")
    for stem in sorted(labels.keys() - {path.stem for path in audio}):
        raise EdgeError(
            f"{labels[stem]}: its recording is missing; "
            "unpack every part of the set, or remove the label file"
        )
    for path in (each for each in audio if each.stem not in labels):
        raise EdgeError(
            f"{path}: its label file {path.stem}.csv is missing from {folder}; "
            "copy it there, or remove the recording"
        )
    read = read_tau_spans if _is_from_2019(audio[0]) else _spans_of_frames
    return [Recording(path, read(labels[path.stem], classes)) for path in audio]


def _listed_classes(root: Path) -> tuple[str, ...]:
    return read_class_names(root / CLASSES_NAME) if (root / CLASSES_NAME).exists() else ()


def _names(kind: str, part: str = "dev") -> list[str]:
    """What a folder of audio or labels may be called. The synthetic sets leave out `_dev`."""
    return [f"{kind}_{part}", kind] if part == "dev" else [f"{kind}_{part}"]


def _has_part(root: Path, part: str) -> bool:
    return bool(_folder(root, [f"{kind}_{part}" for kind in ("metadata", "mic", "foa")]))


def _folder(root: Path, names: Sequence[str]) -> Path | None:
    return next((root / name for name in names if (root / name).is_dir()), None)


def _needed(root: Path, names: Sequence[str], purpose: str) -> Path:
    if folder := _folder(root, names):
        return folder
    raise EdgeError(f"{root}: has no {names[0]} folder for {purpose}; unpack it there")


def _is_from_2019(path: Path) -> bool:
    return path.name.startswith("split")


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
    if _is_from_2019(path):
        return TAU_CLASSES
    if path.parent.name in ("dev-train", "dev-val", "dev-test", "eval-test"):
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


def _spans_of_frames(path: Path, classes: Sequence[str]) -> np.ndarray:
    labels = np.array(read_frames(path, len(classes))).reshape(-1, 4)
    return np.column_stack([labels[:, 0] * _FRAME_S, (labels[:, 0] + 1) * _FRAME_S, labels[:, 1:]])
