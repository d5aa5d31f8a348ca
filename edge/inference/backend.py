"""What every back end offers.

A graph has static shapes. It maps float32 `features` and `state` to `scores` and `next_state`,
and a stream starts from a state of zeros.
"""

from abc import ABC, abstractmethod
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import numpy as np

from edge.inference.manifest import Precision

INPUT_NAMES = ("features", "state")
OUTPUT_NAMES = ("scores", "next_state")
_Self = TypeVar("_Self", bound="Backend")


class Backend(ABC):
    """Runs one network for several streams, and keeps each stream's state in a numbered slot."""

    name: str
    precision: Precision
    features_shape: tuple[int, ...]
    scores_shape: tuple[int, ...]
    tagger: "Backend | None" = None  # A wide model's second network, at the same precision.
    _worker: ThreadPoolExecutor | None = None

    @abstractmethod
    def infer(self, features: np.ndarray, slot: int = 0) -> np.ndarray:
        """Advance the stream in `slot` by one step, and return its scores."""

    def infer_later(self, features: np.ndarray) -> Future[np.ndarray]:
        """`infer` on this back end's own thread, which takes one request at a time."""
        self._worker = self._worker or ThreadPoolExecutor(1, "inference")
        return self._worker.submit(self.infer, features)

    @abstractmethod
    def reset(self, slot: int = 0) -> None:
        """Start a new stream in `slot`."""

    def close(self) -> None:
        if self._worker:
            self._worker.shutdown(cancel_futures=True)
        if self.tagger:
            self.tagger.close()

    def __enter__(self: _Self) -> _Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
