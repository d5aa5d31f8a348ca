"""Samples that wait to be analysed together, which costs far less than each on its own."""

import numpy as np

from edge.blas import OneBlasThread
from edge.lookout import Lookout


class Backlog:
    """They wait for the rest of their block, and with a lookout for as long as nothing stirs."""

    def __init__(
        self, block_samples: float, most_samples: int, lookout: Lookout | None, blas: OneBlasThread
    ) -> None:
        self._block_samples, self._most_samples = block_samples, most_samples
        self._lookout, self._blas = lookout, blas
        self.reset()

    def reset(self) -> None:
        self._parts: list[np.ndarray] = []
        self._length = self._parts_seen = 0
        self._block_end = self._deadline = 0.0  # As lengths of the backlog.
        self._stirred = False

    @property
    def has_blocks(self) -> bool:
        return self._parts_seen > 0

    def holds(self, samples: np.ndarray) -> bool:
        """Keep `samples` if they can wait. If not, it is time to `release`."""
        length = self._length + len(samples)
        if length >= self._deadline or not self._can_join(samples):
            return False
        if length >= self._block_end:
            if length >= self._block_end + self._block_samples or self._stirs(samples):
                return False
            self._parts_seen = len(self._parts) + 1
            self._block_end += self._block_samples
        self._parts.append(samples.copy())  # The caller may fill its buffer again.
        self._length = length
        return True

    def release(self, *latest: np.ndarray) -> list[np.ndarray]:
        """All that waited, then `latest`, in pieces that bound memory and stay in cache."""
        parts, rest, most = self._parts, [*latest], self._most_samples
        if parts and rest and len(rest[0]) <= most and self._can_join(rest[0]):
            parts.append(rest.pop())
        runs = [np.concatenate(parts), *rest] if parts else rest
        self._parts, self._length, self._parts_seen = [], 0, 0
        return [run[start : start + most] for run in runs for start in range(0, len(run), most)]

    def allow(self, missing_samples: int, idle_blocks: float) -> None:
        """After an analysis: what the next block lacks, and how many quiet ones could wait."""
        self._block_end = self._deadline = missing_samples
        if self._lookout:
            self._lookout.learn(was_quiet=idle_blocks > 0)
            # A click at the very end of one block is heard in the next.
            if not self._stirred:
                room = self._most_samples // self._block_samples - 1
                self._deadline += int(min(idle_blocks, room)) * self._block_samples
            self._stirred = False

    def _can_join(self, samples: np.ndarray) -> bool:
        first = self._parts[0] if self._parts else samples
        return first.dtype == samples.dtype and first.shape[1] == samples.shape[1]

    def _stirs(self, samples: np.ndarray) -> bool:
        assert self._lookout
        unseen = self._parts[self._parts_seen :]
        with self._blas:
            self._stirred = self._lookout.stirs(
                np.concatenate([*unseen, samples]) if unseen else samples
            )
        return self._stirred
