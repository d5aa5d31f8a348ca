"""What both kinds of model give the pipeline: the sources that are sounding, block by block."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from edge.frontend.settings import FrontEndSettings
from edge.frontend.stft import Spectra
from edge.inference.bound import Angle
from edge.localize.block import BLOCK_FRAMES

# From a frame's number since the last gap to its centre, in seconds of stream.
FrameClock = Callable[[float], float]


@dataclass(frozen=True)
class Detection:
    """A source as it stands after one block. Times are seconds of stream."""

    key: object
    label: str
    confidence: float
    direction: np.ndarray
    level_db: float
    onset_s: float
    last_heard_s: float
    blind_to: Angle | None = None  # An angle that the model does not tell.


class Detector(Protocol):
    @property
    def idle_blocks(self) -> float:
        """If no new sound comes, so many more blocks will change no source. 0 amid sound."""

    def process(self, spectra: Spectra) -> Iterable[tuple[int, list[Detection]]]:
        """Take whole blocks. For each decision, give the frames read by then and the sources."""

    def use_microphones(self, microphones: tuple[int, ...]) -> bool:
        """From now on ignore the other microphones' spectra, or return False if that cannot be."""

    def drain(self) -> Iterable[list[Detection]]:
        """The stream has broken off: make the decisions that were waiting for more of it."""

    def settled(self) -> list[Detection]:
        """The last word on the sources that are still open."""

    def interrupt(self) -> None:
        """Drop every source and count frames from 0 again, but keep the background."""

    def reset(self) -> None: ...


def level_db(block_power: float, settings: FrontEndSettings) -> float:
    """From power summed over a block's bins: Parseval, for one side of a Hann-windowed spectrum."""
    return 10 * math.log10(block_power * 16 / 3 / settings.fft_samples**2 / BLOCK_FRAMES)
