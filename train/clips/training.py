"""From libraries of clips to a finished run of the causal model."""

import logging
import os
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
from train.clips.start import starting_network
from train.clips.task import NamingTask
from train.evaluation.model import TorchBackend
from train.fit import check_resumable, digest, fit, is_first_process
from train.models import CAUSAL
from train.run import Run, prepare_folder
from train.scoring import step_outputs

log = logging.getLogger(__name__)

RATE_HZ = FrontEndSettings().sample_rate_hz
_HELD_OUT_EXAMPLES_PER_CLASS = 100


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
        model=CAUSAL, classes=training.classes, thresholds=thresholds, fold=fold
    )
    torch.manual_seed(seed)
    network = starting_network(description, start)
    log.info("Training %s on %s, from %s", CAUSAL, ", ".join(description.classes), start)
    prepare_folder(out, CAUSAL)
    training.folders[-1] += filter(None, [background.training])
    # A synthetic sound may well be like one of the classes, so only recorded ones make us wary.
    recorded = [
        each for each in (*held_out.folders[-1], background.held_out) if each and each[0].path
    ]
    held_out.folders[-1] = recorded or held_out.folders[-1]
    names = [[[c.path and c.path.name for c in each] for each in own] for own in training.folders]
    identity = {"classes": list(description.classes), "clips": digest(names), "--start": start}
    checkpoint = out / "last.ckpt"
    check_resumable(checkpoint, identity)
    if (os.cpu_count() or 1) <= 2:
        torch.set_num_threads(1)  # The other core renders examples.
    count = _HELD_OUT_EXAMPLES_PER_CLASS * (len(description.classes) + 1)
    examples = list(islice(Examples(held_out, description, [seed], varied=False), count))
    task = NamingTask(network, training, examples, description, minutes * 60, identity)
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
