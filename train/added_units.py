"""Teach a one-layer head by adding hidden units to it. All that it had stays as it was."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import Linear, functional

from train.progress import tracked

_BATCH = 256
_RATE, _DECAY = 2e-3, 0.1


class Units(NamedTuple):
    """They add `output(relu(hidden(embedding)))` to the head's logits."""

    hidden: Linear
    output: Linear


def fit_units(
    embeddings: Tensor,
    logits: Tensor,
    targets: Tensor,
    weights: Tensor,
    *,
    units: int,
    steps: int,
    may_rise: Tensor,
    dropout: float,
) -> Units:
    """`logits` are the head's so far, and like `targets` and `weights` are (rows, outputs).

    An output that is false in `may_rise` can only become less likely, for any sound. So teaching
    a model its mistakes cannot give it new ones.
    """
    mean = embeddings.mean(0)
    hidden, output = Linear(len(mean), units), Linear(units, len(may_rise))
    torch.nn.init.zeros_(output.weight)
    torch.nn.init.zeros_(output.bias)
    parameters = [*hidden.parameters(), *output.parameters()]
    optimiser = torch.optim.AdamW(parameters, _RATE, weight_decay=_DECAY, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, _RATE, total_steps=steps)
    ceiling = torch.where(may_rise, torch.inf, 0)[:, None]
    # Dropout masks are drawn once, since drawing them costs more than the rest of a step.
    masks = functional.dropout(torch.ones(16 * _BATCH, len(mean)), dropout)
    for _ in tracked(range(steps), "Head"):
        rows = torch.randint(len(embeddings), (_BATCH,))
        mask = masks[torch.randint(len(masks), (_BATCH,))]
        change = output(hidden((embeddings[rows] - mean) * mask).relu())
        loss = functional.binary_cross_entropy_with_logits(
            logits[rows] + change, targets[rows], weights[rows]
        )
        optimiser.zero_grad()
        (loss * len(may_rise)).backward()
        optimiser.step()
        schedule.step()
        output.weight.data.clamp_(max=ceiling)
        output.bias.data.mul_(may_rise)
    hidden.bias.data -= hidden.weight.data @ mean
    return Units(hidden.requires_grad_(False), output.requires_grad_(False))
