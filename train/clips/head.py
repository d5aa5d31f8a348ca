"""Teach a causal network's head alone: what not to name, and further classes.

The network's replay rows stand in for the clips that it first learnt from.
"""

import numpy as np
import torch
from torch import Tensor

from edge.inference.manifest import ModelDescription
from train.added_units import Units, fit_units
from train.clips.batches import pack
from train.clips.examples import Examples
from train.clips.library import Library
from train.clips.task import gru_outputs
from train.cores import on_all_cores
from train.models.causal import Causal

_JOBS, _STEPS_OF_A_JOB = 24, 2048  # About 3,000 examples. More cover the clips better.
_FULL_MINUTES = 1.0  # A smaller budget cuts the examples and the updates in proportion.
_UNITS, _UPDATES, _DROPOUT = 96, 12000, 0.02
_LOW_ENOUGH = 0.12  # Of a class's threshold. Pushing a mistake lower takes true names with it.
_RIGHT_NAME_WEIGHT = 20.0  # In the replay. Higher keeps more names, and lets more mistakes recur.
_NEW_CLASS_IN_REPLAY_WEIGHT = 0.4  # The first clips may have held a new class, as `unknown`.
_JITTER = 0.05  # On copies of the replay rows, so that their surroundings are kept too.
_RENEWED_SHARE = 0.1  # Of the replay rows, so that a later class does not undo this lesson.


def train_head(
    network: Causal,
    description: ModelDescription,
    kept_classes: int,
    library: Library,
    minutes: float,
    seed: int,
) -> tuple[ModelDescription, Causal]:
    """The network with more units in its head. Its first `kept_classes` outputs are learnt."""
    effort = min(1, minutes / _FULL_MINUTES)
    states, active, weights = _lessons(network.eval(), library, description, seed, effort)
    is_new = torch.arange(active.shape[1]) >= kept_classes
    is_new[-1] = False
    is_taught = torch.tensor([bool(own) for own in library.folders])
    if not library.has_recorded_unknown:
        # A made-up sound of no class may well be like one of the classes that the model had.
        weights *= is_taught | (active[:, -1:] == 0)
    replay = network.replay[network.replay.any(dim=1)].float() / 127
    replay = replay[torch.randint(len(replay), (len(states),))]
    rows = torch.cat([states, replay + _JITTER * torch.randn_like(replay)])
    with torch.no_grad():
        logits = network.head(rows)
    now, known = logits.sigmoid().split(len(states))
    low_enough = _LOW_ENOUGH * torch.tensor([*description.track_thresholds, 1]) * ~is_new
    targets = torch.maximum(active, torch.minimum(now, low_enough))
    known = known * ~is_new
    replay_weights = torch.where(
        is_new, _NEW_CLASS_IN_REPLAY_WEIGHT, 1 + _RIGHT_NAME_WEIGHT * known
    )
    units = fit_units(
        rows,
        logits,
        torch.cat([targets, known]),
        torch.cat([weights, replay_weights]),
        units=_UNITS,
        steps=round(_UPDATES * effort) + 20,
        may_rise=is_taught,
        dropout=_DROPOUT,
    )
    renewed = torch.randperm(len(network.replay))[: int(len(network.replay) * _RENEWED_SHARE)]
    network.keep_for_replay(states, renewed)
    return _with_units(network, description, units)


def _lessons(
    network: Causal, library: Library, description: ModelDescription, seed: int, effort: float
) -> list[Tensor]:
    """The GRU's output at each step of many examples, with the targets and their weights."""

    @torch.no_grad()
    def render(job: int) -> list[np.ndarray]:
        # A class should reach beyond its clips, and a mistake should not.
        varied = job % 2 == 1 and any(library.folders[:-1])
        examples = Examples(library, description, [seed, job], varied)
        batch = pack(iter(examples.lesson, None), description, _STEPS_OF_A_JOB)
        return [each.numpy() for each in (gru_outputs(network, batch), batch.active, batch.weights)]

    parts = on_all_cores(render, range(max(2, round(_JOBS * effort))), "Examples")
    return [torch.from_numpy(np.concatenate(column)) for column in zip(*parts, strict=True)]


def _with_units(
    network: Causal, description: ModelDescription, units: Units
) -> tuple[ModelDescription, Causal]:
    weights = network.state_dict()
    for key, added in units.hidden.state_dict().items():
        weights[f"head.0.0.{key}"] = torch.cat([weights[f"head.0.0.{key}"], added])
    weights["head.1.weight"] = torch.cat([weights["head.1.weight"], units.output.weight], dim=1)
    weights["head.1.bias"] += units.output.bias
    size = description.model_settings | {"head_units": len(weights["head.0.0.bias"])}
    description = description.model_copy(update={"model_settings": size})
    grown = Causal(description)
    grown.load_state_dict(weights)
    return description, grown
