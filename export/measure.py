"""Measure a graph, streamed a step at a time, against the checkpoint's whole-clip output."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
import torch

from edge.inference.backend import INPUT_NAMES
from edge.inference.manifest import ModelDescription, Precision
from edge.inference.onnx_backend import OnnxBackend
from edge.inference.reference import run_stream
from train.clips.examples import Example
from train.models import Causal
from train.scoring import naming_scores, step_probabilities


def steps_of(example: Example, description: ModelDescription) -> np.ndarray:
    """(steps, *step_shape)"""
    return np.stack(np.split(example.features[None], description.memory_steps, 2))[: example.steps]


def calibration_feeds(
    network: Causal, description: ModelDescription, examples: Sequence[Example]
) -> list[dict[str, np.ndarray]]:
    """Every step of the examples, with the state that the network really had at that step."""
    feeds = []
    with torch.inference_mode():
        for example in examples:
            state = network.initial_state()
            for step in steps_of(example, description):
                feeds.append(dict(zip(INPUT_NAMES, (step, state.numpy()), strict=True)))
                _, state = network(torch.from_numpy(step), state)
    return feeds


class Comparison:
    def __init__(
        self, network: Causal, description: ModelDescription, examples: Sequence[Example]
    ) -> None:
        self._description, self._examples = description, examples
        self._expected = step_probabilities(network, examples)
        self.checkpoint = naming_scores(description, examples, self._expected)

    def measure(self, graph: onnx.ModelProto, precision: Precision) -> dict[str, Any]:
        """`drift` is the probability that moves to another class, in the mean over all steps."""
        with OnnxBackend(graph.SerializeToString(), precision) as backend:
            found = [run_stream(backend, steps_of(e, self._description)) for e in self._examples]
        moved = np.abs(np.concatenate(found) - np.concatenate(self._expected)).sum(axis=1) / 2
        drift = round(float(np.nan_to_num(moved, nan=1).mean()), 7)
        return {"drift": drift, **naming_scores(self._description, self._examples, found)}
