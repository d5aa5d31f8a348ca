"""Pack rendered examples into batches. Rendering is the slow part, so each is used many times."""

from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from threadpoolctl import threadpool_limits
from torch.utils.data import IterableDataset, get_worker_info

from edge.inference.manifest import ModelDescription
from train.clips.examples import Examples
from train.clips.library import Library
from train.clips.vary import vary_features

_POOL = 6000
_MIXED_SHARE = 0.5


class Batch(NamedTuple):
    features: torch.Tensor  # (2, frames, bands): the examples end to end, a step apart
    heard: torch.Tensor  # For each of all the steps, whether it is an example's.
    places: torch.Tensor  # (examples, memory_steps): which of all the steps are each example's
    targets: torch.Tensor  # (examples, classes + 1)
    steps: torch.Tensor  # How many of an example's places count.


class Batches(IterableDataset[Batch]):
    def __init__(
        self,
        library: Library,
        description: ModelDescription,
        seed: list[int],
        *,
        steps: int,
        uses: int,
    ) -> None:
        self._library, self._description = library, description
        self._seed, self._steps, self._uses = seed, steps, uses

    def __iter__(self) -> Iterator[Batch]:
        worker = get_worker_info()
        threadpool_limits(1)
        examples = self._reused([*self._seed, worker.id if worker else 0])
        while True:
            yield self._pack(examples)

    def _pack(self, examples: Iterator[tuple[np.ndarray, np.ndarray]]) -> Batch:
        _, planes, width, bands = self._description.step_shape
        packed = np.zeros((planes, self._steps * width, bands), np.float32)
        heard, longest = np.zeros(self._steps, bool), self._description.memory_steps
        rows, start = [], 0
        while start < self._steps:
            features, target = next(examples)
            if steps := min(features.shape[1] // width, longest, self._steps - start):
                packed[:, start * width : (start + steps) * width] = features[:, : steps * width]
                heard[start : start + steps] = True
                rows.append((np.minimum(start + np.arange(longest), len(heard) - 1), target, steps))
                start += steps + 1
        columns = map(np.array, zip(*rows, strict=True))
        return Batch(*map(torch.from_numpy, (packed, heard, *columns)))

    def _reused(self, seed: list[int]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        rng = np.random.default_rng([*seed, 1])
        targets = np.eye(len(self._description.classes) + 1, dtype=np.float32)
        pool: deque[tuple[np.ndarray, np.ndarray]] = deque(maxlen=_POOL)
        for example in Examples(self._library, self._description, seed):
            frames = example.steps * self._description.step_frames
            pool.append((example.features[:, :frames].astype(np.float16), targets[example.label]))
            for index in (-1, *rng.integers(len(pool), size=self._uses - 1)):
                features, target = pool[index]
                features = vary_features(features, rng)
                if rng.random() < _MIXED_SHARE:
                    # A blend of two, with a blend of their names, keeps the network unsure between.
                    other, other_target = pool[rng.integers(len(pool))]
                    other = vary_features(other, rng).take(range(features.shape[1]), 1, mode="wrap")
                    share = 0.5 * rng.random() ** 2
                    features += (other - features) * share
                    target = target + (other_target - target) * share
                yield features, target
