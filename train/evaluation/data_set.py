"""Run a model over a split of a data set, and score what it says."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from edge.inference.manifest import ModelDescription
from edge.localize.geometry import Geometry
from firmware_config.array import Array
from firmware_config.errors import EdgeError
from firmware_config.settings import PrecisionChoice
from train.bound.describe import to_cells
from train.bound.scoring import errors_deg
from train.bound.segments import as_told
from train.evaluation import dcase2019, dcase2023
from train.evaluation.labels import FRAMES_PER_S, TAU_FRAMES, Label, frame_labels, tau_labels
from train.evaluation.matching import WITHIN_DEG, by_frame
from train.evaluation.model import open_model
from train.evaluation.predict import predict_any_array, predict_bound
from train.progress import tracked
from train.sets.cache import FeatureCache
from train.sets.choose import read_data_set
from train.sets.layout import DataSet, MetricsName, SplitName


@dataclass(frozen=True)
class Answers:
    """For each recording's name, its references and the predictions."""

    description: ModelDescription
    classes: tuple[str, ...]
    metrics: MetricsName
    files: dict[str, tuple[list[Label], list[Label]]]

    def scores(self) -> dict[str, Any]:
        if not self.description.classes:
            return self._direction_scores()
        if self.metrics == "dcase2019":
            return dcase2019.score(self.files.values(), self.classes, round_first=True)
        return dcase2023.score(self.files.values(), len(self.classes))

    def _direction_scores(self) -> dict[str, Any]:
        """Over the frames in which one source sounds alone."""
        pairs = []
        for references, predictions in self.files.values():
            found = by_frame(predictions)
            pairs += [
                (*labels[0][2:], *found[frame][0][2:])
                for frame, labels in by_frame(references).items()
                if len(labels) == 1 and frame in found
            ]
        if not pairs:
            raise EdgeError("no source in this split sounds alone; choose another --split")
        true_deg, found_deg = np.hsplit(np.array(pairs), 2)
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
) -> Answers:
    """The fold is the model's own, since the others' test files were among its training files."""
    description, backend = open_model(model, precision)
    bound = description.bound
    if undivided and not (bound and backend.name == "torch"):
        raise EdgeError("--undivided is for the run of an array-bound model; leave it out")
    data = read_data_set(roots, array, description.fold or 1, bound.array if bound else None)
    metrics, recordings = metrics or data.metrics, data.split(split)
    numbers, geometry = _class_numbers(description, data), Geometry(data.array)
    if bound:
        bound.check_array(data.array)
        cache = FeatureCache(description.front_end, bound.inputs, data.array)
        features = cache.fill([each.audio for each in recordings])
    files = {}
    with backend:
        for index, recording in enumerate(tracked(recordings, "Scoring")):
            if bound:
                spans = predict_bound(description, backend, features[index], undivided)
            else:
                spans = predict_any_array(description, backend, recording.audio, data.array)
            spans[:, 2] = numbers[spans[:, 2].astype(int)]
            rate = FRAMES_PER_S[metrics]
            predictions = frame_labels(spans[spans[:, 2] >= 0], rate)
            told = np.hstack([recording.spans[:, :3], as_told(recording.spans[:, 3:], geometry)])
            references = frame_labels(told, rate)
            if metrics == "dcase2019":
                references = tau_labels(told)
                predictions = [each for each in predictions if each.frame < TAU_FRAMES]
            name = recording.audio.stem
            files[f"{name}-{index}" if name in files else name] = references, predictions
    return Answers(description, data.classes, metrics, files)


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
