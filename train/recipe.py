"""From folders of clips to a finished run."""

import logging
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import torch

from edge.inference.manifest import ModelDescription
from firmware_config.errors import EdgeError
from train.clips.examples import Examples
from train.clips.library import read_libraries
from train.fit import fit
from train.models import build_network
from train.run import Run
from train.scoring import choose_threshold, naming_scores, step_probabilities, with_threshold

log = logging.getLogger(__name__)

_HELD_OUT_EXAMPLES_PER_CLASS = 100


def train_on_clips(
    data: Sequence[Path],
    out: Path,
    *,
    model: str,
    classes: Sequence[str] | None,
    minutes: float,
    seed: int,
) -> dict[str, Any]:
    """Train into `out`, and return the scores on the held-out clips."""
    description = ModelDescription(model=model, classes=(), thresholds={})
    build_network(description)  # Refuses a wrong name before the clips are read.
    training, held_out = read_libraries(data, classes, description.front_end.sample_rate_hz)
    description = with_threshold(description.model_copy(update={"classes": training.classes}), 0.5)
    log.info("Training %s on %s", model, ", ".join(description.classes))
    try:
        out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise EdgeError(f"{out}: {error.strerror}; choose another --out") from error
    torch.manual_seed(seed)
    network = build_network(description)
    fit(network, training, description, out, minutes * 60)

    count = _HELD_OUT_EXAMPLES_PER_CLASS * (len(description.classes) + 1)
    examples = list(islice(Examples(held_out, description, [seed], varied=False), count))
    probabilities = step_probabilities(network, examples)
    threshold = choose_threshold(description, examples, probabilities)
    description = with_threshold(description, threshold)
    Run(description, network, examples).save(out)
    return {"threshold": threshold, **naming_scores(description, examples, probabilities)}
