"""Pack rendered examples into batches. Rendering is the slow part, so each is used a few times."""

from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from threadpoolctl import threadpool_limits
from torch.utils.data import IterableDataset, get_worker_info

from edge.inference.manifest import ModelDescription
from train.clips.augment import vary_features
from train.clips.examples import Examples
from train.clips.library import Library

_USES = 3
_POOL = 6000


class Batch(NamedTuple):
    features: torch.Tensor  # (2, frames, bands): the examples end to end
    places: torch.Tensor  # (examples, memory_steps): which of all the steps are each example's
    labels: torch.Tensor
    steps: torch.Tensor  # How many of an example's places count.


class Batches(IterableDataset[Batch]):
    def __init__(
        self, library: Library, description: ModelDescription, seed: list[int], steps: int
    ) -> None:
        self._library, self._description = library, description
        self._seed, self._steps = seed, steps

    def __iter__(self) -> Iterator[Batch]:
        worker = get_worker_info()
        threadpool_limits(1)
        examples = self._reused([*self._seed, worker.id if worker else 0])
        width, longest = self._description.step_frames, self._description.memory_steps
        while True:
            parts, labels, room = [], [], self._steps
            while room:
                features, label = next(examples)
                steps = min(features.shape[1] // width, longest, room)
                if steps:
                    parts.append(features[:, : steps * width])
                    labels.append(label)
                    room -= steps
            counts = torch.tensor([part.shape[1] // width for part in parts])
            places = (counts.cumsum(0) - counts)[:, None] + torch.arange(longest)
            packed = torch.from_numpy(np.concatenate(parts, axis=1))
            yield Batch(packed, places.clamp(max=self._steps - 1), torch.tensor(labels), counts)

    def _reused(self, seed: list[int]) -> Iterator[tuple[np.ndarray, int]]:
        rng = np.random.default_rng([*seed, 1])
        pool: deque[tuple[np.ndarray, int]] = deque(maxlen=_POOL)
        for example in Examples(self._library, self._description, seed):
            frames = example.steps * self._description.step_frames
            pool.append((example.features[:, :frames].astype(np.float16), example.label))
            for index in (-1, *rng.integers(len(pool), size=_USES - 1)):
                features, label = pool[index]
                yield vary_features(features, rng), label
