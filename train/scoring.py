"""Run and score a network of either kind on its run's held-out examples."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from edge.inference.manifest import ModelDescription
from train.clips.examples import Example
from train.clips.scoring import naming_scores
from train.fixed_array.scoring import window_scores
from train.models.network import Network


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


def held_out_scores(
    description: ModelDescription, examples: Sequence[Example], outputs: list[np.ndarray]
) -> dict[str, Any]:
    return (window_scores if description.fixed_array else naming_scores)(
        description, examples, outputs
    )
