"""Cut recordings into segments with their targets, and deal them out in batches."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import count

import numpy as np
import torch
from torch.utils.data import IterableDataset, get_worker_info

from edge.fixed_array.features import Standardiser
from edge.inference.manifest import ModelDescription
from firmware_config.geometry import Geometry
from train.fixed_array.augment import Augmenter, Segment
from train.models.recipe import Recipe
from train.sets.angles import as_told
from train.sets.cache import Features
from train.sets.layout import Recording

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
        self.fixed_array, self._frames = description.fixed_array, frames
        self.standardise = Standardiser(description.fixed_array.standardisation)
        self._places: list[tuple[Features, Targets, range, int]] = []
        for recording, cached in zip(recordings, features, strict=True):
            targets = Targets(recording, cached, description)
            part = range(*cached.frame_at(np.array(recording.part_s)))
            self._places += [
                (cached, targets, part, start)
                for start in part[::frames]
                if description.classes or targets.read(start, frames)[..., 0].any()
            ]

    def __len__(self) -> int:
        return len(self._places)

    def __getitem__(self, index: int) -> Segment:
        features, targets = self.read(index)
        return self.filled_up((self.standardise(features), targets))

    def read(self, index: int, rng: np.random.Generator | None = None) -> Segment:
        """Not yet standardised. With `rng`, it is moved by up to half its length."""
        cached, targets, part, start = self._places[index]
        if rng:
            start += int(rng.integers(self._frames)) - self._frames // 2
            start = max(part.start, min(start, part.stop - self._frames))
        frames = min(self._frames, part.stop - start)
        return cached.read(start, frames), targets.read(start, frames)

    def filled_up(self, segment: Segment) -> Segment:
        """A recording's last segment may be short, and gets zeros."""
        features, targets = segment
        if missing := self._frames - len(targets):
            features = np.pad(features, ((0, 0), (0, missing), (0, 0)))
            targets = np.pad(targets, ((0, missing), (0, 0), (0, 0)))
        return features, targets

    @cached_property
    def lone(self) -> list[int]:
        """Those that have a source for much of the time, and never two."""
        found = []
        for index, (_, targets, part, start) in enumerate(self._places):
            sources = targets.read(start, self._frames)[..., 0].sum(axis=1)
            if len(part) >= self._frames and sources.max() == 1 and sources.mean() >= 0.5:
                found.append(index)
        return found

    def spread(self, most: int) -> list[int]:
        """At most so many, from all over the split, in a fixed order."""
        return np.random.default_rng(0).permutation(len(self))[:most].tolist()


def stacked(segments: Sequence[Segment]) -> Batch:
    features, targets = zip(*segments, strict=True)
    return torch.from_numpy(np.stack(features)), torch.from_numpy(np.stack(targets))


class Batches(IterableDataset[Batch]):
    """A step's batch follows from the seed and the step, so a resumed run goes on as it would have.

    With several processes, each takes its share of the same batch.
    """

    def __init__(
        self, segments: Segments, recipe: Recipe, seed: int, first_step: int, share: slice
    ) -> None:
        self._segments, self._recipe, self._seed = segments, recipe, seed
        self._first_step, self._share = first_step, share
        self._augmenter = Augmenter(recipe, segments.fixed_array)
        can_overlap = recipe.overlap_share and recipe.head == "classes"
        self._lone = segments.lone if can_overlap and "log_mel" in recipe.inputs else []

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
                rng = np.random.default_rng([self._seed, position, 1])
                chosen.append(self._varied(order[place], rng))
            yield stacked(chosen)

    def _varied(self, index: int, rng: np.random.Generator) -> Segment:
        def read(index: int) -> Segment:
            segment = self._segments.read(index, rng if self._recipe.crop_frames else None)
            return self._augmenter.vary(segment, rng)

        if self._lone and rng.random() < self._recipe.overlap_share:
            first, second = (read(self._lone[i]) for i in rng.integers(len(self._lone), size=2))
            features, targets = self._augmenter.overlap(first, second)
        else:
            features, targets = read(index)
        segment = self._segments.filled_up((self._segments.standardise(features), targets))
        if self._recipe.masks:
            self._augmenter.mask(segment[0], rng)
        return segment
