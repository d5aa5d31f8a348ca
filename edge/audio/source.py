"""What every source of audio offers."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from firmware_config.errors import EdgeError

CARD_RETRY_S = 0.25  # Shorter finds a card sooner, and wakes more often.


class CardAbsent(EdgeError):
    """A card cannot be opened now, but might be later."""


class Chunk(NamedTuple):
    samples: np.ndarray  # (samples, channels); empty while a card delivers nothing
    lost_before: int = 0  # Samples missed since the chunk before.
    end_utc_s: float | None = None  # When the last sample was captured, if that is known.
    broken: bool = False  # The stream has just broken off, and nobody knows for how long.


class Source(ABC):
    name: str
    rate_hz: int
    channels: int
    live: bool
    fault: str | None = None  # Why a card is giving no audio.
    overruns = 0
    mixer_changed: Sequence[str] = ()  # The controls that the last open had to set,
    mixer_failed: Sequence[str] = ()  # and those that it could not.
    duration_s: float | None = None

    @abstractmethod
    def __iter__(self) -> Iterator[Chunk]: ...

    @abstractmethod
    def close(self) -> None: ...

    def __enter__(self) -> "Source":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
