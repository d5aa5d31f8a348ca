"""A training run's folder: the model's description, its weights and its held-out examples."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple
from zipfile import BadZipFile

import numpy as np
import torch
from pydantic import BaseModel

from edge.inference.bundle import MANIFEST_NAME
from edge.inference.manifest import ModelDescription
from firmware_config.errors import EdgeError
from train.curves import draw_curves
from train.models import Network, build_network

WEIGHTS_NAME = "weights.npz"
_RECORD_NAME = "run.json"
_HELD_OUT_NAME = "held_out.npz"


class Example(NamedTuple):
    features: np.ndarray  # (2, memory_steps * step_frames, bands), zero past `steps`
    label: Any  # A class's number; or, for a fixed-array model, the window's targets.
    steps: int


class _Record(BaseModel):
    format_version: Literal[1, 2, 3, 4] = 4
    description: ModelDescription


@dataclass(frozen=True)
class Run:
    description: ModelDescription
    network: Network
    held_out: list[Example]

    def save(self, folder: Path) -> None:
        """The record goes last, so that a folder that has one is whole."""
        (folder / _RECORD_NAME).unlink(missing_ok=True)
        save_weights(self.network, folder / WEIGHTS_NAME)
        features, labels, steps = map(np.array, zip(*self.held_out, strict=True))
        np.savez(folder / _HELD_OUT_NAME, features=features, labels=labels, steps=steps)
        draw_curves(folder)
        record = _Record(description=self.description)
        text = record.model_dump_json(indent=1, exclude_none=True)
        (folder / _RECORD_NAME).write_text(text, encoding="utf-8")


def is_run(folder: Path) -> bool:
    return (folder / _RECORD_NAME).exists()


def prepare_folder(folder: Path, model: str) -> None:
    """Make a run's folder, unless that would overwrite a bundle or a run of another model."""
    if (folder / MANIFEST_NAME).exists():
        raise EdgeError(f"{folder}: is a bundle, whose weights would be lost; choose another --out")
    with suppress(OSError, ValueError):
        found = _Record.model_validate_json((folder / _RECORD_NAME).read_bytes()).description.model
        if found != model:
            raise EdgeError(f"{folder}: holds a run of {found}; choose a new --out")
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise EdgeError(f"{folder}: {error.strerror}; choose another --out") from error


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
            columns = held["features"], list(held["labels"]), held["steps"].tolist()
    except (OSError, ValueError, EOFError, BadZipFile, RuntimeError) as error:
        raise EdgeError(
            f"{folder}: not a finished run of this release ({str(error).splitlines()[0]}); "
            "run edge-train with this folder as --out"
        ) from error
    return Run(description, network.eval(), [Example(*row) for row in zip(*columns, strict=True)])


def step_outputs(
    network: Network, description: ModelDescription, examples: Sequence[Example]
) -> list[np.ndarray]:
    """For each example, (steps, outputs) from one pass over the whole of it."""
    network.eval()
    results, size = (
        [],
        1 if description.fixed_array else 64,
    )  # A window alone already fills the cache.
    with torch.inference_mode():
        for start in range(0, len(examples), size):
            batch = examples[start : start + size]
            features = torch.from_numpy(np.array([each.features for each in batch], np.float32))
            scores, _ = network.scores(features, network.initial_state(len(batch)))
            by_step = scores.reshape(len(batch), description.memory_steps, -1).numpy()
            results += [rows[: each.steps] for rows, each in zip(by_step, batch, strict=True)]
    return results
