"""From libraries of clips to a finished run of the causal model."""

import logging
from itertools import islice
from pathlib import Path
from typing import Any

import torch

from edge.frontend.settings import FrontEndSettings
from edge.inference.manifest import ModelDescription
from train.clips.background import Background, false_names_per_hour
from train.clips.examples import Examples
from train.clips.library import Library
from train.clips.scoring import choose_thresholds, confusions, naming_scores
from train.clips.start import knows_every_class, starting_network
from train.clips.task import NamingTask
from train.cores import on_all_cores, usable_cores
from train.evaluation.model import TorchBackend
from train.fit import check_resumable, digest, fit, is_first_process
from train.models import CAUSAL
from train.models.causal import USUAL_SIZE, Causal
from train.run import Example, Run, prepare_folder, step_outputs

log = logging.getLogger(__name__)

RATE_HZ = FrontEndSettings().sample_rate_hz
_HELD_OUT_EXAMPLES_PER_CLASS = 100
_RATE, _POLISHING_RATE = 3e-3, 1e-3  # A lower rate keeps more of what the old weights knew.


def train_on_clips(
    training: Library,
    held_out: Library,
    out: Path,
    *,
    background: Background,
    start: str,
    minutes: float,
    seed: int,
    fold: int | None,
) -> dict[str, Any]:
    """Train into `out`, and return the scores on the held-out clips."""
    thresholds = dict.fromkeys(training.classes, 0.5)
    description = ModelDescription(
        model=CAUSAL,
        model_settings=USUAL_SIZE.model_dump(mode="json"),
        classes=training.classes,
        thresholds=thresholds,
        fold=fold,
    )
    torch.manual_seed(seed)
    description, network = starting_network(description, start)
    log.info("Training %s on %s, from %s", CAUSAL, ", ".join(description.classes), start)
    prepare_folder(out, CAUSAL)
    training.folders[-1] += filter(None, [background.training])
    # A synthetic sound may well be like one of the classes, so only recorded ones make us wary.
    recorded = [
        each for each in (*held_out.folders[-1], background.held_out) if each and each[0].path
    ]
    held_out.folders[-1] = recorded or held_out.folders[-1]
    names = [[[c.path and c.path.name for c in each] for each in own] for own in training.folders]
    identity: dict[str, Any] = {
        "classes": list(description.classes),
        "clips": digest(names),
        "--start": start,
    }
    checkpoint = out / "last.ckpt"
    if saved := check_resumable(checkpoint, identity):
        # It may have begun from another starter, or with another usual size.
        description = description.model_copy(update={"model_settings": saved.get("size", {})})
        network = Causal(description)
    identity["size"] = description.model_settings
    if usable_cores() <= 2:
        torch.set_num_threads(1)  # The other core renders examples.
    examples = _held_out_examples(held_out, description, seed)
    rate = _POLISHING_RATE if knows_every_class(description, start) else _RATE
    task = NamingTask(network, training, examples, description, minutes * 60, identity, rate)
    fit(task, checkpoint, clip_norm=2.0)
    if not is_first_process():
        return {}

    probabilities = step_outputs(network, description, examples)
    thresholds = choose_thresholds(description, examples, probabilities, wary=bool(recorded))
    description = description.with_thresholds(thresholds)
    Run(description, network, examples).save(out)
    scores = naming_scores(description, examples, probabilities)
    other_steps = [each.steps for each in examples if each.label == len(description.classes)]
    other_s = sum(other_steps) * description.step_frames * description.front_end.hop_s
    named = scores["unknown_named"] * len(other_steps)
    return scores | {
        "thresholds": thresholds,
        "confusions": confusions(description, examples, probabilities),
        "false_names_per_hour": {
            "background": false_names_per_hour(background, description, TorchBackend(network)),
            "other_sounds_without_pause": round(named * 3600 / other_s, 1) if other_s else None,
        },
    }


def _held_out_examples(library: Library, description: ModelDescription, seed: int) -> list[Example]:
    def render(part: int) -> list[Example]:
        examples = Examples(library, description, [seed, part], varied=False)
        return list(islice(examples, _HELD_OUT_EXAMPLES_PER_CLASS))

    parts = on_all_cores(render, range(len(description.classes) + 1), "Held-out examples")
    return [example for part in parts for example in part]
