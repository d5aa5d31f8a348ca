"""Add hidden units to the wide model's head."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch

from train.added_units import fit_units
from train.tagger.backbone import Layer
from train.tagger.head import Head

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
    hidden, output = fit_units(
        embeddings,
        base,
        targets,
        weights,
        units=units,
        steps=steps,
        may_rise=torch.tensor(may_rise),
        dropout=_DROPOUT,
    )
    return replace(
        head,
        hidden_weights=np.vstack([head.hidden_weights, hidden.weight.half().numpy()]),
        hidden_bias=np.append(head.hidden_bias, hidden.bias.numpy()),
        weights=np.hstack([head.weights, output.weight.numpy()]),
        bias=head.bias + output.bias.numpy(),
    )
