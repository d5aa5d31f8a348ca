"""From libraries of clips to a finished run of the causal model."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

from edge.frontend.settings import FrontEndSettings
from edge.inference.manifest import ModelDescription, Normalisation
from firmware_config.errors import EdgeError
from train.clips import FALSE_PER_HOUR
from train.clips.batches import pack
from train.clips.examples import Examples
from train.clips.head import train_head
from train.clips.library import Library
from train.clips.scoring import choose_thresholds, confusions, naming_scores
from train.clips.start import SCRATCH, Start, starting_network
from train.clips.task import ActivityTask, Distillation
from train.clips.thresholds import false_alarms
from train.cores import on_all_cores, usable_cores
from train.evaluation.model import TorchBackend
from train.fit import check_resumable, digest, fit, is_first_process
from train.hardware import has_fast_bfloat16
from train.models import CAUSAL
from train.models.causal import USUAL_SIZE, Causal
from train.run import Example, Run, prepare_folder, step_outputs

log = logging.getLogger(__name__)

RATE_HZ = FrontEndSettings().sample_rate_hz
_USUAL = {
    "model_settings": USUAL_SIZE.model_dump(mode="json"),
    "multi_label": True,
    "normalisation": Normalisation(release_db=1),
    "memory_steps": 32,
}
_HELD_OUT_EXAMPLES_PER_CLASS = 100
_CURVE_STEPS = 400  # For each class, in the held-out loss.
_RATE, _POLISHING_RATE = 3e-3, 1.5e-3  # A lower rate keeps more of what the old weights knew.


@dataclass(frozen=True)
class Job:
    training: Library
    held_out: Library
    out: Path
    start: Start | None
    minutes: float
    seed: int = 0
    fold: int | None = None
    background: Sequence[np.ndarray] = ()  # Held out, to set thresholds by.
    false_per_hour: float = FALSE_PER_HOUR  # On that background, for the new classes together.


def train_network(job: Job, distillation: Distillation | None = None) -> dict[str, Any]:
    """Train all of the network into `job.out`, and return the scores on the held-out clips."""
    classes, start = job.training.classes, job.start
    thresholds = dict.fromkeys(classes, 0.5)
    description = ModelDescription(
        model=CAUSAL, classes=classes, thresholds=thresholds, fold=job.fold, **_USUAL
    )
    description, network = _begin(job, description)
    names = [[[c.path and c.path.name for c in f] for f in own] for own in job.training.folders]
    identity: dict[str, Any] = {"classes": list(classes), "clips": digest(names)}
    identity["--start"] = start.name if start else SCRATCH
    checkpoint = job.out / "last.ckpt"
    if saved := check_resumable(checkpoint, identity):
        description = _as_begun(description, saved)
        network = Causal(description)
    identity |= {"size": description.model_settings, "multi_label": description.multi_label}
    if usable_cores() <= 2:
        torch.set_num_threads(1)  # The other core renders examples.
    lessons = iter(Examples(job.held_out, description, [job.seed], varied=False).lesson, None)
    curve = [pack(lessons, description, _CURVE_STEPS) for _ in classes]
    knows_all = start and set(classes) <= set(start.description.classes)
    rate, budget_s = _POLISHING_RATE if knows_all else _RATE, job.minutes * 60
    task = ActivityTask(
        network, job.training, curve, description, budget_s, identity, rate, distillation
    )
    fit(
        task,
        checkpoint,
        clip_norm=2.0,
        mixed=not torch.cuda.is_available() and has_fast_bfloat16("cpu"),
    )
    return _finish(job, network, description, classes) if is_first_process() else {}


def train_head_alone(job: Job) -> dict[str, Any]:
    """Keep the start's classes and thresholds. `job.training` has those classes first."""
    assert job.start
    old, classes = job.start.description, job.training.classes
    if not job.start.has_growable_head:
        raise EdgeError(
            f"{job.start.name}: has the network of a release before 0.4, which cannot keep its "
            "classes without their clips; train a new model on those clips, and go on from that"
        )
    thresholds = dict.fromkeys(classes, 0.5) | old.thresholds
    fields = old.model_dump(include=set(ModelDescription.model_fields))
    description = ModelDescription(**fields | {"classes": classes, "thresholds": thresholds})
    description, network = _begin(job, description)
    description, network = train_head(
        network, description, len(old.classes), job.training, job.minutes, job.seed
    )
    return _finish(job, network, description, classes[len(old.classes) :])


def _begin(job: Job, description: ModelDescription) -> tuple[ModelDescription, Causal]:
    torch.manual_seed(job.seed)
    begun = starting_network(description, job.start)
    origin = job.start.name if job.start else SCRATCH
    log.info("Training %s on %s, from %s", CAUSAL, ", ".join(description.classes), origin)
    prepare_folder(job.out, CAUSAL)
    return begun


def _as_begun(description: ModelDescription, identity: dict[str, Any]) -> ModelDescription:
    """A checkpoint keeps its own network, which in an earlier release was a single-label one."""
    changes = {"model_settings": identity.get("size", {})}
    if not identity.get("multi_label"):
        changes = {name: ModelDescription.model_fields[name].default for name in _USUAL} | changes
    return description.model_copy(update=changes)


def _finish(
    job: Job, network: Causal, description: ModelDescription, new_classes: tuple[str, ...]
) -> dict[str, Any]:
    """Set the new classes' thresholds, save the run, and report."""
    examples = _held_out_examples(job.held_out, description, job.seed)
    outputs = step_outputs(network, description, examples)
    chosen = choose_thresholds(description, examples, outputs, job.held_out.has_recorded_unknown)
    thresholds, found = {name: chosen[name] for name in new_classes}, None
    if job.background:
        found = false_alarms(description, lambda: TorchBackend(network), job.background)
        for name, least in thresholds.items():
            thresholds[name] = found.threshold(name, job.false_per_hour / len(thresholds), least)
    description = description.with_thresholds(thresholds)
    Run(description, network, examples).save(job.out)
    scores = naming_scores(description, examples, outputs)
    if not any(job.held_out.folders[:-1]):
        del scores["f_score"]  # With no clip of any class, it would be 0 whatever was learnt.
    other_steps = [each.steps for each in examples if each.label == len(description.classes)]
    other_s = sum(other_steps) * description.step_frames * description.front_end.hop_s
    named = scores["unknown_named"] * len(other_steps)
    return scores | {
        "thresholds": description.thresholds,
        "confusions": confusions(description, examples, outputs),
        "false_names_per_hour": {
            "background": found and found.per_hour(description.thresholds),
            "other_sounds_without_pause": round(named * 3600 / other_s, 1) if other_s else None,
        },
    }


def _held_out_examples(library: Library, description: ModelDescription, seed: int) -> list[Example]:
    """In an order that mixes the classes, since export calibrates on the first of them."""

    def render(part: int) -> list[Example]:
        examples = Examples(library, description, [seed, part], varied=False)
        return [examples.example() for _ in range(_HELD_OUT_EXAMPLES_PER_CLASS)]

    parts = on_all_cores(render, range(sum(map(bool, library.folders))), "Held-out examples")
    return [example for part in parts for example in part]
