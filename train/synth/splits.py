"""Deal the clips and rooms out to the four splits, so that none is in two."""

import logging
from collections.abc import Sequence
from itertools import cycle, islice
from pathlib import Path

import numpy as np

from firmware_config.errors import EdgeError
from train.sets.clip import Clip
from train.sets.folders import read_classes
from train.synth.pickup import RATE_HZ

log = logging.getLogger(__name__)

# The splits, in the order in which they are dealt clips and scenes. Fold 1 trains on 3 and 4.
FOUR_FOLDS = (3, 4, 1, 2)
ONE_FOLD = (3, 4, 1, 2, 3, 4, 3, 4, 3, 4, 1, 3, 4, 3, 4)

_SPLITS = (1, 2, 3, 4)

Split = dict[str, list[Clip]]


def deal_clips(sounds: Sequence[Path], test_sounds: Sequence[Path]) -> dict[int, Split]:
    """Test sounds are split 1. A copy of a clip counts once, so it cannot cross splits."""
    splits: dict[int, Split] = {number: {} for number in _SPLITS}
    splits[1] = read_classes(test_sounds, RATE_HZ)
    seen = {clip.fingerprint for clips in splits[1].values() for clip in clips}
    order = (3, 4, 2, 3, 4, 3, 4) if test_sounds else FOUR_FOLDS
    spare_turn = 0
    for name, clips in read_classes(sounds, RATE_HZ).items():
        fresh = list({c.fingerprint: c for c in clips if c.fingerprint not in seen}.values())
        seen.update(clip.fingerprint for clip in fresh)
        # Classes too small for every split take turns at being left out of one.
        first = spare_turn if len(fresh) < len(set(order)) else 0
        spare_turn += len(fresh) < len(set(order))
        numbers = [order[(first + turn) % len(order)] for turn in range(len(fresh))]
        # Neighbours by name are often cut from one recording, so each split gets a run of them.
        for number, clip in zip(sorted(numbers), fresh, strict=True):
            splits[number].setdefault(name, []).append(clip)
        if lacking := [str(number) for number, split in splits.items() if name not in split]:
            log.warning("%s: too few clips to be in split %s", name, " and ".join(lacking))
    if not all(splits.values()):
        raise EdgeError(
            f"{sounds[0]}: too few audible clips for four splits; give at least four of a class"
        )
    return splits


def deal_rooms(rooms: Sequence[np.ndarray], order: Sequence[int]) -> dict[int, list[np.ndarray]]:
    """Each split gets a run of them, since neighbours by name are often of one building."""
    splits: dict[int, list[np.ndarray]] = {number: [] for number in _SPLITS}
    for number, room in zip(sorted(islice(cycle(order), len(rooms))), rooms, strict=True):
        splits[number].append(room)
    return splits
