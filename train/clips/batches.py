"""Pack rendered examples into batches. Rendering is the slow part, so each is used many times."""

from collections import deque
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import torch
from threadpoolctl import threadpool_limits
from torch.utils.data import IterableDataset, get_worker_info

from edge.inference.manifest import ModelDescription
from train.clips.examples import Examples, Lesson, Teacher
from train.clips.library import Library
from train.clips.vary import vary

_BESIDE_SHARE = 0.4  # More keeps a much-used example fresh, and leaves fewer clean ones.


class Batch(NamedTuple):
    """The examples lie end to end, a step apart. Targets are for the steps that are `heard`."""

    features: torch.Tensor  # (2, frames, bands)
    heard: torch.Tensor  # For each of all the steps, whether it is an example's.
    places: torch.Tensor  # (examples, memory_steps): which of all the steps are each example's
    used: torch.Tensor  # The same shape: which of those places count.
    active: torch.Tensor
    weights: torch.Tensor
    taught_steps: torch.Tensor
    embeddings: torch.Tensor


class Reuse(NamedTuple):
    uses: int
    pool: int  # Examples of about 50 kB. More spread an example's uses further apart.


class Batches(IterableDataset[Batch]):
    def __init__(
        self,
        library: Library,
        description: ModelDescription,
        seed: list[int],
        *,
        steps: int,
        reuse: Reuse,
        open_teacher: Callable[[], Teacher] | None = None,
    ) -> None:
        self._library, self._description, self._open_teacher = library, description, open_teacher
        self._seed, self._steps, self._reuse = seed, steps, reuse

    def __iter__(self) -> Iterator[Batch]:
        worker = get_worker_info()
        threadpool_limits(1)
        lessons = self._reused([*self._seed, worker.id if worker else 0])
        while True:
            yield pack(lessons, self._description, self._steps)

    def _reused(self, seed: list[int]) -> Iterator[Lesson]:
        rng, teacher = (
            np.random.default_rng([*seed, 1]),
            self._open_teacher and self._open_teacher(),
        )
        examples = Examples(self._library, self._description, seed, teacher=teacher)
        pool: deque[Lesson] = deque(maxlen=self._reuse.pool)
        unnamed: deque[Lesson] = deque(maxlen=self._reuse.pool // 8)
        while True:
            pool.append(examples.lesson())
            if not pool[-1].active[:, :-1].any():
                unnamed.append(pool[-1])
            # While the pool is small, so many uses would wear its first examples out.
            uses = 1 + min(self._reuse.uses - 1, int(len(pool) ** 0.3))
            for index in (-1, *rng.integers(len(pool), size=uses - 1)):
                has_rival = unnamed and rng.random() < _BESIDE_SHARE
                rival = unnamed[rng.integers(len(unnamed))] if has_rival else None
                yield vary(pool[index], rng, rival)


def pack(lessons: Iterator[Lesson], description: ModelDescription, size: int) -> Batch:
    """`size` steps in all. The last example is cut to fit."""
    _, channels, width, bands = description.step_shape
    features, heard = np.zeros((channels, size * width, bands), np.float32), np.zeros(size, bool)
    offsets, rows, start = np.arange(description.memory_steps), [], 0
    while start < size:
        lesson, before = next(lessons), np.count_nonzero(heard)
        steps = min(len(lesson.active), len(offsets), size - start)
        features[:, start * width : (start + steps) * width] = lesson.features[:, : steps * width]
        heard[start : start + steps], taught = True, lesson.taught_steps < steps
        rows.append(
            (
                np.minimum(start + offsets, size - 1)[None],
                offsets[None] < steps,
                lesson.active[:steps],
                lesson.weights[:steps],
                lesson.taught_steps[taught] + before,
                lesson.embeddings[taught],
            )
        )
        start += steps + 1
    columns = map(np.concatenate, zip(*rows, strict=True))
    return Batch(*map(torch.from_numpy, (features, heard, *columns)))
