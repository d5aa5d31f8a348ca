"""Small models of every kind, and inputs for them."""

import numpy as np

from edge.inference.fixed_array import FixedArray, Standardisation
from edge.inference.manifest import ModelDescription
from export.measure import calibration_feeds
from firmware_config.array_file import load_array
from train.models.recipe import make_recipe
from train.run import Example

TINY = {"width": 4, "gru_units": 8, "mel_bands": 32, "batch": 4}


def as_options(changes):
    return [part for key, value in changes.items() for part in ("--set", f"{key}={value}")]


def untrained(model, classes=("a", "b"), channels=10, window=64, **changes):
    """The description of a model for tau-mic, with features left unscaled."""
    named = {"classes": classes, "thresholds": dict.fromkeys(classes, 0.5)}
    if model == "causal":
        return ModelDescription(model=model, **named)
    recipe = make_recipe(model, {"recipe": "paper"} | changes)
    bands = recipe.front_end.bins if recipe.inputs else recipe.mel_bands
    scale = Standardisation(mean=[[0] * bands] * channels, deviation=[[1] * bands] * channels)
    fixed_array = FixedArray(
        array=load_array("tau-mic"),
        inputs=recipe.inputs or ("log_mel", "gcc_phat"),
        window_frames=window,
        hop_frames=window // 2,
        lookahead_frames=window // 4,
        frames_per_output=recipe.frames_per_output,
        standardisation=scale,
    )
    return ModelDescription(
        model=model,
        model_settings=recipe.model_dump(mode="json"),
        front_end=recipe.front_end,
        memory_steps=1,
        fixed_array=fixed_array,
        **named if recipe.head == "classes" else {"classes": (), "thresholds": {}},
    )


def random_feeds(network, description):
    _, channels, frames, bands = description.step_shape
    shape = (channels, description.memory_steps * frames, bands)
    example = Example(
        np.random.default_rng(0).random(shape, np.float32), 0, description.memory_steps
    )
    return calibration_feeds(network, description, [example])
