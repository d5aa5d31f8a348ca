"""Score folders of DCASE output files against their references."""

import logging
import re
from collections.abc import Iterator
from pathlib import Path

from firmware_config.errors import EdgeError
from train.sets.labels import (
    TAU_CLASSES,
    Label,
    files_by_stem,
    read_class_names,
    read_frames,
    read_tau_predictions,
    read_tau_spans,
    tau_labels,
)
from train.sets.layout import CLASSES_NAME, MetricsName
from train.sets.table import rows

log = logging.getLogger(__name__)

_CLASSES_FROM_2022 = 13
_SPLIT = re.compile(r"(split|fold)\d+(?=_)")


def reference_classes(reference: Path, metrics: MetricsName, count: int | None) -> tuple[str, ...]:
    """A set made by edge-synth lists its classes beside its folder of labels."""
    listed = reference.resolve().parent / CLASSES_NAME
    if listed.exists() and not count:
        return read_class_names(listed)
    if metrics == "dcase2019":
        return TAU_CLASSES
    return tuple(map(str, range(count or _CLASSES_FROM_2022)))


def paired_files(reference: Path, predictions: Path) -> list[tuple[Path, Path]]:
    """By name. A whole split may lack predictions; a file missing would flatter the score."""
    every, predicted = files_by_stem(reference, ".csv"), files_by_stem(predictions, ".csv")
    splits = {_split_of(every[name]) for name in predicted.keys() & every.keys()}
    references = {name: path for name, path in every.items() if _split_of(path) in splits}
    for name in sorted(references.keys() ^ predicted.keys()):
        path, other = (
            (references[name], predictions) if name in references else (predicted[name], reference)
        )
        raise EdgeError(f"{path}: has no partner under {other}; both must hold the same names")
    for path in references.values():
        if not any(rows(path)):
            raise EdgeError(f"{path}: is empty, and a reference cannot be; copy it again")
    if left_out := len(every) - len(references):
        log.warning("Left out: %d references, of splits that have no predictions", left_out)
    return [(path, predicted[name]) for name, path in references.items()]


def _split_of(reference: Path) -> tuple[Path, str] | None:
    found = _SPLIT.match(reference.name)
    return (reference.parent, found[0]) if found else None


def read_pairs(
    pairs: list[tuple[Path, Path]], metrics: MetricsName, classes: tuple[str, ...]
) -> Iterator[tuple[list[Label], list[Label]]]:
    for reference, prediction in pairs:
        if metrics == "dcase2019":
            references = tau_labels(read_tau_spans(reference, classes))
            yield references, read_tau_predictions(prediction, len(classes))
        else:
            yield read_frames(reference, len(classes)), read_frames(prediction, len(classes))
