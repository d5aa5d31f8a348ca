"""Start a causal network from the weights of a bundle or a run, such as the starter's."""

import io
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from edge.frontend.settings import FrontEndSettings
from edge.inference.bundle import load_bundle
from edge.inference.manifest import UNKNOWN, ModelDescription
from firmware_config.errors import EdgeError
from train.models import CAUSAL, Causal
from train.run import WEIGHTS_NAME, is_run, load_run

STARTER, SCRATCH = "starter", "scratch"
_HEAD = ("head.1.weight", "head.1.bias")
_ABSENT_LOGIT = -3.0  # Where a new output starts, as each class is mostly absent.


class Start(NamedTuple):
    name: str
    description: ModelDescription
    weights: dict[str, torch.Tensor]

    @property
    def has_growable_head(self) -> bool:
        return bool(self.description.model_settings.get("head_units"))


def read_start(start: str) -> Start | None:
    """None for scratch."""
    if start == SCRATCH:
        return None
    old = Start(start, *_read(start))
    if (old.description.model, old.description.front_end) != (CAUSAL, FrontEndSettings()):
        raise EdgeError(f"{start}: is no causal model; give another --start")
    return old


def starting_network(
    description: ModelDescription, old: Start | None
) -> tuple[ModelDescription, Causal]:
    """It takes the old model's size. A class that the old model named keeps its output."""
    if old:
        size = old.description.model_settings
        description = description.model_copy(update={"model_settings": size})
    network = Causal(description)
    weights = network.state_dict()
    weights[_HEAD[1]].fill_(_ABSENT_LOGIT)
    if old:
        old_names = [*old.description.classes, UNKNOWN]
        for key in _HEAD:
            for index, name in enumerate([*description.classes, UNKNOWN]):
                if name in old_names:
                    weights[key][index] = old.weights[key][old_names.index(name)]
        network.load_state_dict(old.weights | {key: weights[key] for key in _HEAD})
    return description, network


def _read(start: str) -> tuple[ModelDescription, dict[str, torch.Tensor]]:
    folder = None if start == STARTER else Path(start)
    if folder and is_run(folder):
        run = load_run(folder)
        return run.description, run.network.state_dict()
    bundle = load_bundle(folder)
    with np.load(io.BytesIO(bundle.read(WEIGHTS_NAME))) as arrays:
        return bundle.manifest, {name: torch.from_numpy(arrays[name]) for name in arrays}
