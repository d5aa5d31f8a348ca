"""Measure a graph, streamed a step at a time, against the checkpoint's whole-clip output."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from math import ceil
from typing import Any

import numpy as np
import onnx
import torch

from edge.inference.backend import INPUT_NAMES
from edge.inference.manifest import ModelDescription, Precision
from edge.inference.onnx_backend import OnnxBackend
from edge.inference.reference import run_stream
from train.cores import usable_cores
from train.models import Network
from train.run import Example, step_outputs
from train.scoring import held_out_scores


def steps_of(example: Example, description: ModelDescription) -> np.ndarray:
    """(steps, *step_shape)"""
    features = example.features[None].astype(np.float32, copy=False)
    return np.stack(np.split(features, description.memory_steps, 2))[: example.steps]


def calibration_feeds(
    network: Network, description: ModelDescription, examples: Sequence[Example]
) -> list[dict[str, np.ndarray]]:
    """Every step of the examples, with the state that the network really had at that step."""
    feeds = []
    with torch.inference_mode():
        for example in examples:
            state = network.initial_state()
            for step in steps_of(example, description):
                feeds.append(dict(zip(INPUT_NAMES, (step, state.numpy()), strict=True)))
                if example.steps > 1:
                    _, state = network.scores(torch.from_numpy(step), state)
    return feeds


def _in_shares(
    run: Callable[[Sequence[Example]], list[np.ndarray]], examples: Sequence[Example]
) -> list[np.ndarray]:
    """A thread on each core takes a share. torch's own threads crawl when one core is busy."""
    size, before = ceil(len(examples) / usable_cores()), torch.get_num_threads()
    shares = [examples[start : start + size] for start in range(0, len(examples), size)]
    torch.set_num_threads(1)
    try:
        with ThreadPoolExecutor(len(shares)) as pool:
            return [scores for share in pool.map(run, shares) for scores in share]
    finally:
        torch.set_num_threads(before)


class Comparison:
    def __init__(
        self, network: Network, description: ModelDescription, examples: Sequence[Example]
    ) -> None:
        self._description, self._examples = description, examples
        self._expected = _in_shares(partial(step_outputs, network, description), examples)
        self.checkpoint = held_out_scores(description, examples, self._expected)

    def measure(self, graph: onnx.ModelProto, precision: Precision) -> dict[str, Any]:
        """`drift` is half the summed change of a step's (or a track's) scores, in the mean."""
        content = graph.SerializeToString()

        def run(share: Sequence[Example]) -> list[np.ndarray]:
            with OnnxBackend(content, precision) as backend:
                return [run_stream(backend, steps_of(each, self._description)) for each in share]

        found = _in_shares(run, self._examples)
        difference = np.abs(np.concatenate(found) - np.concatenate(self._expected))
        moved = difference.reshape(-1, self._description.output_shape[-1]).sum(axis=1) / 2
        drift = round(float(np.nan_to_num(moved, nan=1).mean()), 7)
        return {"drift": drift, **held_out_scores(self._description, self._examples, found)}
