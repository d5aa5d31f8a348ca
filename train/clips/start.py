"""Start a causal network from the weights of a bundle or a run, such as the starter's."""

import io
from pathlib import Path

import numpy as np
import torch

from edge.inference.bundle import load_bundle
from edge.inference.manifest import UNKNOWN, ModelDescription
from firmware_config.errors import EdgeError
from train.models import CAUSAL, Causal
from train.run import WEIGHTS_NAME, is_run, load_run

STARTER, SCRATCH = "starter", "scratch"
_HEAD = ("head.1.weight", "head.1.bias")


def starting_network(description: ModelDescription, start: str) -> tuple[ModelDescription, Causal]:
    """It takes the old model's size. A class that the old model named keeps its output."""
    if start == SCRATCH:
        return description, Causal(description)
    old, weights = _read(start)
    if (old.model, old.front_end) != (CAUSAL, description.front_end):
        raise EdgeError(f"{start}: is no causal model; give another --start")
    description = description.model_copy(update={"model_settings": old.model_settings})
    network, old_names = Causal(description), [*old.classes, UNKNOWN]
    for key in _HEAD:
        rows = network.state_dict()[key]
        for index, name in enumerate([*description.classes, UNKNOWN]):
            if name in old_names:
                rows[index] = weights[key][old_names.index(name)]
        weights[key] = rows
    network.load_state_dict(weights)
    return description, network


def knows_every_class(description: ModelDescription, start: str) -> bool:
    return start != SCRATCH and set(description.classes) <= set(_read(start)[0].classes)


def _read(start: str) -> tuple[ModelDescription, dict[str, torch.Tensor]]:
    folder = None if start == STARTER else Path(start)
    if folder and is_run(folder):
        run = load_run(folder)
        return run.description, run.network.state_dict()
    bundle = load_bundle(folder)
    with np.load(io.BytesIO(bundle.read(WEIGHTS_NAME))) as arrays:
        return bundle.manifest, {name: torch.from_numpy(arrays[name]) for name in arrays}
