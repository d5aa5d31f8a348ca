"""From a data set to a finished run of a fixed-array model."""

import logging
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch

from firmware_config.errors import EdgeError
from train.fit import check_resumable, digest, fit, is_first_process
from train.fixed_array.choose import FREE_SETTINGS, choose_recipe
from train.fixed_array.describe import complete, describe_model
from train.fixed_array.scoring import window_scores
from train.fixed_array.segments import Segments
from train.fixed_array.task import Stage
from train.models import build_fixed_array_network
from train.run import Example, Run, prepare_folder, step_outputs
from train.sets.cache import FeatureCache
from train.sets.layout import DataSet

log = logging.getLogger(__name__)

_HELD_OUT_WINDOWS = 128


def train_fixed_array(
    data: DataSet,
    out: Path,
    *,
    model: str,
    changes: Mapping[str, Any],
    minutes: float | None,
    seed: int,
) -> dict[str, Any]:
    """Train into `out`, and return the scores on windows of the validation split."""
    recipe = complete(choose_recipe(model, changes, minutes, out), data)
    log.info("Inputs: %s", ", ".join(recipe.inputs))
    splits = data.split("train"), data.split("validation")
    cache = FeatureCache(recipe.front_end, recipe.inputs, data.array)
    log.info("Features are kept in %s", cache.folder)
    features = [cache.fill([each.audio for each in split]) for split in splits]
    description = describe_model(model, recipe, data, features[0])
    assert description.fixed_array
    crop_frames = min(recipe.crop_frames or recipe.segment_frames, recipe.segment_frames)
    training = Segments(splits[0], features[0], description, crop_frames)
    validation = Segments(splits[1], features[1], description, recipe.segment_frames)
    if not (len(training) and len(validation)):
        raise EdgeError(f"{data.root}: no source in it sounds alone, as {model} needs")
    prepare_folder(out, model)
    identity = recipe.model_dump(mode="json", exclude=FREE_SETTINGS) | {
        "classes": list(description.classes),
        "microphones": data.array.ambisonics or str(data.array.positions_m),
        "data": digest([(each.audio.stem, digest(each.spans.tobytes())) for each in splits[0]]),
        "seed": seed,
    }

    torch.manual_seed(seed)
    network = build_fixed_array_network(description)
    budget_s = (minutes or math.inf) * 60 / len(network.branches)
    stages, learnt = {}, None
    for name in network.branches:
        layers = network.get_submodule(f"branches.{name}" + ".trunk" * (not recipe.both_losses))
        if learnt:
            layers.load_state_dict(learnt)
        check_resumable(out / f"{name}.ckpt", identity)
        stage = Stage(name, network, training, validation, budget_s, identity)
        fit(stage, out / f"{name}.ckpt", mixed=recipe.mixed_precision)
        stage.keep_best()
        learnt = layers.state_dict()
        stages[name] = {"steps": stage.global_step, "minutes": round(stage.spent_s / 60, 2)}
    if not is_first_process():
        return {}

    windows = Segments(splits[1], features[1], description, description.fixed_array.window_frames)
    chosen = (windows[index] for index in windows.spread(_HELD_OUT_WINDOWS))
    examples = [Example(window.astype(np.float16), targets, 1) for window, targets in chosen]
    Run(description, network, examples).save(out)
    outputs = step_outputs(network, description, examples)
    return {
        "recipe": recipe.recipe,
        "size": recipe.size,
        "stages": stages,
        **window_scores(description, examples, outputs),
    }
