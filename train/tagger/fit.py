"""Teach a head by adding hidden units to it. All that it had stays as it was."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch.nn import functional

from train.progress import tracked
from train.tagger.backbone import Layer
from train.tagger.head import Head

_BATCH = 256
_RATE, _DECAY = 2e-3, 0.1
_DROPOUT = 0.3  # Of the embedding. More generalises further, and learns single clips less well.


class Lesson(NamedTuple):
    embeddings: np.ndarray  # (n, width)
    targets: np.ndarray  # (n, classes) of probabilities.
    weights: np.ndarray  # (n, classes). 0 where nothing is known.
    margins: np.ndarray | float = 0.0  # Added to the logits, to push a target of 0 further down.


def add_units(
    head: Head,
    classifier: Layer,
    lesson: Lesson,
    *,
    units: int,
    steps: int,
    may_rise: np.ndarray,
    seed: int,
) -> Head:
    """A class that is false in `may_rise` can only become less likely, for any sound."""
    torch.manual_seed(seed)
    before = head.logits(lesson.embeddings, classifier) + lesson.margins
    embeddings, targets, weights, base = (
        torch.tensor(each, dtype=torch.float32) for each in (*lesson[:3], before)
    )
    mean = embeddings.mean(0)
    hidden = torch.nn.Linear(len(mean), units)
    output = torch.nn.Linear(units, len(head.bias))
    torch.nn.init.zeros_(output.weight)
    torch.nn.init.zeros_(output.bias)
    optimiser = torch.optim.AdamW(
        [*hidden.parameters(), *output.parameters()], _RATE, weight_decay=_DECAY, fused=True
    )
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, _RATE, total_steps=steps)
    rises = torch.tensor(may_rise)
    ceiling = torch.where(rises, torch.inf, 0)[:, None]
    # Dropout masks are drawn once, since drawing them costs more than the rest of a step.
    masks = functional.dropout(torch.ones(16 * _BATCH, len(mean)), _DROPOUT)
    for _ in tracked(range(steps), "Head"):
        rows = torch.randint(len(embeddings), (_BATCH,))
        mask = masks[torch.randint(len(masks), (_BATCH,))]
        change = output(hidden((embeddings[rows] - mean) * mask).relu())
        loss = functional.binary_cross_entropy_with_logits(
            base[rows] + change, targets[rows], weights[rows]
        )
        optimiser.zero_grad()
        (loss * len(head.bias)).backward()
        optimiser.step()
        schedule.step()
        output.weight.data.clamp_(max=ceiling)
        output.bias.data.mul_(rises)
    new_weights = hidden.weight.data.half()  # Which halves the file.
    new_bias = hidden.bias.data - new_weights.float() @ mean
    return replace(
        head,
        hidden_weights=np.vstack([head.hidden_weights, new_weights.numpy()]),
        hidden_bias=np.append(head.hidden_bias, new_bias.numpy()),
        weights=np.hstack([head.weights, output.weight.data.numpy()]),
        bias=head.bias + output.bias.data.numpy(),
    )
