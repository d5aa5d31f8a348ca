"""Teach a causal network's head alone: what not to name, and further classes.

The network's replay rows stand in for the clips that it first learnt from.
"""

import time
from collections.abc import Sequence
from copy import deepcopy

import numpy as np
import torch
from torch import Tensor

from edge.inference.manifest import ModelDescription
from train.clips.batches import pack
from train.clips.examples import Examples
from train.clips.library import Library
from train.clips.task import activity_loss, gru_outputs
from train.cores import on_all_cores
from train.models.causal import Causal

_STEPS_OF_A_JOB = 2048
_JOBS = 48  # About 4,000 examples. More cover the clips better, and take longer.
_RENDER_SHARE = 0.7  # Of the time.
_UPDATES, _RATE = 4000, 2e-3
_NEW_ROWS, _OLD_ROWS = 192, 384
_OLD_WEIGHT = 3.0  # Higher keeps more of what it knew, and lets more wrong alerts recur.
_NEW_CLASS_IN_OLD_WEIGHT = 0.3  # The first clips may have held a new class, as `unknown`.
_JITTER = 0.06  # On the replay rows, so that their surroundings are kept too.
_RENEWED_SHARE = 0.1  # Of the replay rows, so that the next lesson keeps this one.


def train_head(
    network: Causal,
    old_outputs: Sequence[int],
    library: Library,
    description: ModelDescription,
    minutes: float,
    seed: int,
) -> None:
    """`old_outputs` are those that it had before, and must keep."""
    started = time.monotonic()
    network.eval()
    states, active, weights = _lessons(
        network, library, description, seed, started + minutes * 60 * _RENDER_SHARE
    )
    replay = network.replay[network.replay.any(dim=1)].float() / 127
    is_old = torch.zeros(active.shape[1])
    is_old[list(old_outputs)] = 1
    old_weights = torch.where(is_old > 0, _OLD_WEIGHT, _NEW_CLASS_IN_OLD_WEIGHT)
    old_head, optimiser = deepcopy(network.head), torch.optim.Adam(network.head.parameters())
    for update in range(_UPDATES):
        optimiser.param_groups[0]["lr"] = _RATE * (1 - update / _UPDATES)
        new = torch.randint(len(states), (_NEW_ROWS,))
        old = replay[torch.randint(len(replay), (_OLD_ROWS,))]
        old = old + _JITTER * torch.randn_like(old)
        with torch.no_grad():
            known = old_head(old).sigmoid() * is_old
        loss = activity_loss(network.head(states[new]), active[new], weights[new])
        loss = loss + activity_loss(network.head(old), known, old_weights)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
    rows = torch.randperm(len(network.replay))[: int(len(network.replay) * _RENEWED_SHARE)]
    network.keep_for_replay(states, rows)


def _lessons(
    network: Causal, library: Library, description: ModelDescription, seed: int, deadline: float
) -> list[Tensor]:
    """The GRU's output at each step of many examples, with the targets and their weights."""

    @torch.no_grad()
    def render(job: int) -> list[np.ndarray]:
        if job and time.monotonic() > deadline:
            return []
        examples = Examples(library, description, [seed, job], varied=job % 2 == 1)
        batch = pack(iter(examples.lesson, None), description, _STEPS_OF_A_JOB)
        return [each.numpy() for each in (gru_outputs(network, batch), batch.active, batch.weights)]

    parts = filter(None, on_all_cores(render, range(_JOBS), "Examples"))
    return [torch.from_numpy(np.concatenate(column)) for column in zip(*parts, strict=True)]
