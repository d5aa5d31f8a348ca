"""A training run's folder: the model's description, its weights and its held-out examples."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal
from zipfile import BadZipFile

import numpy as np
import torch
from pydantic import BaseModel

from edge.inference.manifest import ModelDescription
from firmware_config.errors import EdgeError
from train.clips.examples import Example
from train.models import Causal, build_network

CHECKPOINT_NAME = "last.ckpt"
WEIGHTS_NAME = "weights.npz"
_RECORD_NAME = "run.json"
_HELD_OUT_NAME = "held_out.npz"


class _Record(BaseModel):
    format_version: Literal[1] = 1
    description: ModelDescription


@dataclass(frozen=True)
class Run:
    description: ModelDescription
    network: Causal
    held_out: list[Example]

    def save(self, folder: Path) -> None:
        """The record goes last, so that a folder that has one is whole."""
        (folder / _RECORD_NAME).unlink(missing_ok=True)
        save_weights(self.network, folder / WEIGHTS_NAME)
        features, labels, steps = map(np.array, zip(*self.held_out, strict=True))
        np.savez(folder / _HELD_OUT_NAME, features=features, labels=labels, steps=steps)
        record = _Record(description=self.description)
        (folder / _RECORD_NAME).write_text(record.model_dump_json(indent=1), encoding="utf-8")


def save_weights(network: torch.nn.Module, path: Path) -> None:
    weights = {name: tensor.cpu().numpy() for name, tensor in network.state_dict().items()}
    np.savez(path, **weights)


def load_run(folder: Path) -> Run:
    try:
        description = _Record.model_validate_json((folder / _RECORD_NAME).read_bytes()).description
        network = build_network(description)
        with np.load(folder / WEIGHTS_NAME) as weights:
            network.load_state_dict({name: torch.from_numpy(weights[name]) for name in weights})
        with np.load(folder / _HELD_OUT_NAME) as held:
            columns = held["features"], held["labels"].tolist(), held["steps"].tolist()
    except (OSError, ValueError, EOFError, BadZipFile, RuntimeError) as error:
        raise EdgeError(
            f"{folder}: not a finished run of this release ({str(error).splitlines()[0]}); "
            "run edge-train with this folder as --out"
        ) from error
    return Run(description, network.eval(), [Example(*row) for row in zip(*columns, strict=True)])
