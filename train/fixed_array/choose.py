"""Choose a run's recipe, and a size that this machine can train in the time given."""

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch

from firmware_config.errors import EdgeError
from train.cores import usable_cores
from train.fit import check_resumable
from train.hardware import has_fast_bfloat16
from train.models.recipe import Recipe, Size, make_recipe

log = logging.getLogger(__name__)

# A wider network ends better, and starts more slowly. In minutes of one core with bfloat16.
_LEAST_CORE_MINUTES: dict[Size, float] = {"full": 1500, "half": 300, "quarter": 0}
_MOST_USEFUL_CORES = 8
_FLOAT32_SPEED = 0.5
# By default these may differ from one start of a run to the next.
FREE_SETTINGS = {"epochs", "patience", "cool_down", "mixed_precision", "learning_rate", "refine"}
# Their defaults depend on the machine or the release, so a resumed run takes its own.
_KEPT_SETTINGS = ("recipe", "size", "inputs")


def choose_recipe(
    model: str, changes: Mapping[str, Any], minutes: float | None, out: Path
) -> Recipe:
    """A run that is resumed keeps the recipe and the size with which it began."""
    chosen: dict[str, Any] = {}
    for checkpoint in sorted(out.glob("*.ckpt"))[:1]:
        saved = Recipe().model_dump() | (check_resumable(checkpoint, {}) or {})
        chosen = {key: saved[key] for key in _KEPT_SETTINGS}
        if changes.get("recipe", saved["recipe"]) != saved["recipe"]:
            raise EdgeError(f"{out}: is a run with recipe={saved['recipe']}; choose a new --out")
    if make_recipe(model, changes, chosen).recipe == "tuned":
        if not (chosen or torch.cuda.is_available() or changes.keys() & {"size", "width"}):
            chosen["size"] = _size_for_the_cpu(model, minutes)
        if minutes:
            chosen["epochs"] = None
        if not torch.cuda.is_available():
            chosen["mixed_precision"] = has_fast_bfloat16("cpu")
    recipe = make_recipe(model, changes, chosen)
    if not (minutes or recipe.epochs):
        raise EdgeError("--set epochs=none would train for ever; add --max-minutes")
    return recipe


def _size_for_the_cpu(model: str, minutes: float | None) -> Size:
    speed = 1 if has_fast_bfloat16("cpu") else _FLOAT32_SPEED
    core_minutes = (minutes or 0) * min(usable_cores(), _MOST_USEFUL_CORES) * speed
    size = next(size for size, least in _LEAST_CORE_MINUTES.items() if core_minutes >= least)
    if size != "full":
        log.info(
            "There is no GPU, so %s gets %s size, which learns more in %s; "
            "--set size=full gives the paper's",
            *(model, size, f"{minutes:g} minutes" if minutes else "the same time"),
        )
    return size
