"""Check a back end against the outputs that export kept in the bundle, and time it."""

import io
import time
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from edge.inference.backend import Backend
from edge.inference.bundle import Bundle

REFERENCE_NAME = "reference.npz"
# The most that a class's probability may differ. FP32 allows for the GPU's TF32 products.
TOLERANCES = {"fp32": 0.01, "fp16": 0.03, "int8": 0.1}


class Trial(NamedTuple):
    difference: float
    step_ms: float


def run_stream(backend: Backend, steps: Iterable[np.ndarray]) -> np.ndarray:
    """The scores, (steps, outputs), of one stream from its start."""
    backend.reset()
    return np.array([backend.infer(step).ravel() for step in steps])


def try_backend(backend: Backend, bundle: Bundle, rounds: int = 1) -> Trial:
    """The largest difference from the reference, and the median time of a step with its copies."""
    with np.load(io.BytesIO(bundle.read(REFERENCE_NAME))) as reference:
        streams, expected = reference["features"].astype(np.float32), reference[backend.precision]
    rounds_s = []
    for _ in range(rounds):
        start = time.perf_counter()
        scores = np.array([run_stream(backend, steps) for steps in streams])
        rounds_s.append(time.perf_counter() - start)
    # An engine that gives NaN is as wrong as one can be.
    difference = np.nan_to_num(np.abs(scores - expected), nan=1.0).max()
    if backend.tagger:
        difference = max(difference, try_backend(backend.tagger, bundle.tagger).difference)
    return Trial(
        float(difference), float(np.median(rounds_s)) * 1000 / np.prod(streams.shape[:2]).item()
    )
