"""Run a model over a split of a data set, and score what it says."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from edge.inference.manifest import ModelDescription
from firmware_config.array import Array
from firmware_config.errors import EdgeError
from firmware_config.geometry import Geometry
from firmware_config.settings import PrecisionChoice
from train.cores import on_all_cores
from train.evaluation import dcase2019, dcase2023
from train.evaluation.choose import open_model
from train.evaluation.matching import WITHIN_DEG, as_table
from train.evaluation.predict import predict_any_array, predict_fixed_array
from train.progress import tracked
from train.sets.angles import as_told, errors_deg, to_cells
from train.sets.cache import FeatureCache
from train.sets.choose import read_for_scoring
from train.sets.labels import FRAMES_PER_S, TAU_FRAMES, frame_labels, tau_labels
from train.sets.layout import DataSet, MetricsName, SplitName


@dataclass(frozen=True)
class Answers:
    """For each recording's name, tables of its references and of the predictions."""

    description: ModelDescription
    classes: tuple[str, ...]
    metrics: MetricsName
    files: dict[str, tuple[np.ndarray, np.ndarray]]
    is_labelled: bool = True

    def scores(self) -> dict[str, Any]:
        if not self.is_labelled:
            return {}
        if not self.description.classes:
            return self._direction_scores()
        if self.metrics == "dcase2019":
            return dcase2019.score(self.files.values(), self.classes, round_first=True)
        return dcase2023.score(self.files.values(), len(self.classes))

    def _direction_scores(self) -> dict[str, Any]:
        """Over the frames in which one source sounds alone."""
        pairs = []
        for references, predictions in self.files.values():
            _, rows, counts = np.unique(references[:, 0], return_index=True, return_counts=True)
            alone = references[rows[counts == 1]]
            _, true, found = np.intersect1d(alone[:, 0], predictions[:, 0], return_indices=True)
            pairs.append(np.hstack([alone[true, 2:], predictions[found, 2:]]))
        true_deg, found_deg = np.hsplit(np.concatenate(pairs), 2)
        if not len(true_deg):
            raise EdgeError("no source in this split sounds alone; choose another --split")
        errors = errors_deg(self.description, found_deg, true_deg)
        scores: dict[str, Any] = {
            "doa_error_deg": float(errors.mean()),
            "accuracy_within_deg": {str(n): float((errors <= n).mean()) for n in WITHIN_DEG},
        }
        if (head := self.description.model_settings["head"]) != "regression":
            same = to_cells(found_deg, head) == to_cells(true_deg, head)
            scores["cell_accuracy"] = float(same.all(axis=1).mean())
            scores["accuracy_by_angle"] = {
                angle: float(same[:, column].mean())
                for column, angle in enumerate(("azimuth", "elevation"))
                if head in (angle, "joint")
            }
        return scores


def answer(
    roots: Sequence[Path],
    model: Path,
    *,
    split: SplitName = "test",
    array: Array | None = None,
    metrics: MetricsName | None = None,
    precision: PrecisionChoice = "fp32",
    undivided: bool = False,
    unlabelled: bool = False,
) -> Answers:
    """With `unlabelled`, an evaluation set needs no labels, and then has no scores."""
    description, backend, on_gpu = opened = open_model(model, precision)
    fixed_array = description.fixed_array
    if undivided and not (fixed_array and backend.name == "torch"):
        raise EdgeError("--undivided is for the run of a fixed-array model; leave it out")
    data, recordings = read_for_scoring(roots, array, split, description)
    if not (data.is_labelled or (unlabelled and description.classes)):
        raise EdgeError(
            f"{data.root}: has no metadata_eval to score against; unpack it there, "
            "or give --out to write the predictions of a model that has classes"
        )
    metrics = metrics or data.metrics
    numbers, geometry = _class_numbers(description, data), Geometry(data.array)
    if fixed_array:
        fixed_array.check_array(data.array)
        cache = FeatureCache(description.front_end, fixed_array.inputs, data.array)
        features = cache.fill([each.audio for each in recordings])

    def label(index: int) -> tuple[np.ndarray, np.ndarray]:
        if fixed_array:
            spans = predict_fixed_array(opened, features[index], undivided)
        else:
            spans = predict_any_array(opened, recordings[index].audio, data.array)
        spans[:, 2] = numbers[spans[:, 2].astype(int)]
        return _tables(recordings[index].spans, spans[spans[:, 2] >= 0], geometry, metrics)

    indices = range(len(recordings))
    with backend:
        if on_gpu:  # A fork cannot share it.
            tables = [label(index) for index in tracked(indices, "Scoring")]
        else:
            tables = on_all_cores(label, indices, "Scoring")
    files = {}
    for index, recording in enumerate(recordings):
        name = recording.audio.stem
        files[f"{name}-{index}" if name in files else name] = tables[index]
    return Answers(description, data.classes, metrics, files, data.is_labelled)


def _tables(
    true: np.ndarray, found: np.ndarray, geometry: Geometry, metrics: MetricsName
) -> tuple[np.ndarray, np.ndarray]:
    """From spans to the frames that the metrics read."""
    told = np.hstack([true[:, :3], as_told(true[:, 3:], geometry)])
    predictions = as_table(frame_labels(found, FRAMES_PER_S[metrics]))
    if metrics == "dcase2019":
        return as_table(tau_labels(told)), predictions[predictions[:, 0] < TAU_FRAMES]
    return as_table(frame_labels(told, FRAMES_PER_S[metrics])), predictions


def _class_numbers(description: ModelDescription, data: DataSet) -> np.ndarray:
    """The set's number for each of the model's classes, or -1."""
    known = data.classes
    numbers = [known.index(name) if name in known else -1 for name in description.classes]
    if numbers and max(numbers) < 0:
        raise EdgeError(
            f"{data.root}: has none of the model's classes ({', '.join(description.classes)}); "
            "score it on a set that has"
        )
    return np.array(numbers or [0])
