"""Cut recordings into segments with their targets, and deal them out in batches."""

from collections.abc import Iterator, Sequence
from itertools import count

import numpy as np
import torch
from torch.utils.data import IterableDataset, get_worker_info

from edge.fixed_array.features import Standardiser
from edge.inference.manifest import ModelDescription
from firmware_config.geometry import Geometry
from train.models.recipe import Recipe
from train.sets.angles import as_told
from train.sets.cache import Features
from train.sets.layout import Recording

_MASKS, _MOST_MASKED_SHARE = 2, 0.1  # Of the frames, and of the bands.

Batch = tuple[torch.Tensor, torch.Tensor]


class Targets:
    """A recording's labels by frame. A model that names nothing learns from lone sources alone."""

    def __init__(
        self, recording: Recording, features: Features, description: ModelDescription
    ) -> None:
        assert description.fixed_array
        self._named = len(description.classes)
        self._frames = features.frame_at(recording.spans[:, :2])
        self._tracks = recording.spans[:, 2].astype(int) * bool(self._named)
        self._angles = np.radians(
            as_told(recording.spans[:, 3:], Geometry(description.fixed_array.array))
        )

    def read(self, start: int, frames: int) -> np.ndarray:
        """(frames, tracks, 3). Of two sources of one class, the later in the file is kept."""
        targets = np.zeros((frames, self._named or 1, 3), np.float32)
        spans = (self._frames - start).clip(0, frames)
        for index in np.flatnonzero(spans[:, 0] < spans[:, 1]):
            target = targets[slice(*spans[index]), self._tracks[index]]
            target[:, 0] += 1
            target[:, 1:] = self._angles[index]
        targets[..., 0] = targets[..., 0] > 0 if self._named else targets[..., 0] == 1
        return targets


class Segments:
    def __init__(
        self,
        recordings: Sequence[Recording],
        features: Sequence[Features],
        description: ModelDescription,
        frames: int,
    ) -> None:
        assert description.fixed_array
        self._frames, self._standardise = (
            frames,
            Standardiser(description.fixed_array.standardisation),
        )
        self._places: list[tuple[Features, Targets, int, int]] = []
        for recording, cached in zip(recordings, features, strict=True):
            targets = Targets(recording, cached, description)
            first, stop = cached.frame_at(np.array(recording.part_s)).tolist()
            self._places += [
                (cached, targets, start, min(frames, stop - start))
                for start in range(first, stop, frames)
                if description.classes or targets.read(start, frames)[..., 0].any()
            ]

    def __len__(self) -> int:
        return len(self._places)

    def __getitem__(self, index: int) -> tuple[np.ndarray, np.ndarray]:
        """A recording's last segment is filled up with zeros."""
        cached, targets, start, frames = self._places[index]
        planes, labels = self._standardise(cached.read(start, frames)), targets.read(start, frames)
        if missing := self._frames - frames:
            planes = np.pad(planes, ((0, 0), (0, missing), (0, 0)))
            labels = np.pad(labels, ((0, missing), (0, 0), (0, 0)))
        return planes, labels

    def spread(self, most: int) -> list[int]:
        """At most so many, from all over the split, in a fixed order."""
        return np.random.default_rng(0).permutation(len(self))[:most].tolist()


def stacked(segments: Sequence[tuple[np.ndarray, np.ndarray]]) -> Batch:
    planes, targets = zip(*segments, strict=True)
    return torch.from_numpy(np.stack(planes)), torch.from_numpy(np.stack(targets))


class Batches(IterableDataset[Batch]):
    """A step's batch follows from the seed and the step, so a resumed run goes on as it would have.

    With several processes, each takes its share of the same batch.
    """

    def __init__(
        self, segments: Segments, recipe: Recipe, seed: int, first_step: int, share: slice
    ) -> None:
        self._segments, self._recipe, self._seed = segments, recipe, seed
        self._first_step, self._share = first_step, share

    def __iter__(self) -> Iterator[Batch]:
        worker, size = get_worker_info(), self._recipe.batch
        offset, stride = (worker.id, worker.num_workers) if worker else (0, 1)
        epoch, order = -1, np.empty(0, int)
        for step in count(self._first_step + offset, stride):
            chosen = []
            for position in range(step * size, (step + 1) * size)[self._share]:
                now, place = divmod(position, len(self._segments))
                if now != epoch:
                    epoch = now
                    order = np.random.default_rng([self._seed, now]).permutation(
                        len(self._segments)
                    )
                chosen.append(self._segments[order[place]])
                if self._recipe.masks:
                    self._mask(chosen[-1][0], np.random.default_rng([self._seed, position, 1]))
            yield stacked(chosen)

    def _mask(self, planes: np.ndarray, rng: np.random.Generator) -> None:
        """Set stretches of frames and of bands to the mean. GCC-PHAT has lags, not bands."""
        with_bands = planes
        if self._recipe.inputs[-1] == "gcc_phat":
            microphones = int((2 * len(planes)) ** 0.5)
            with_bands = planes[: microphones * (len(self._recipe.inputs) > 1)]
        for view in [planes, with_bands.swapaxes(1, 2)] * _MASKS:
            width = rng.integers(int(view.shape[1] * _MOST_MASKED_SHARE) + 1)
            start = rng.integers(view.shape[1] - width + 1)
            view[:, start : start + width] = 0
