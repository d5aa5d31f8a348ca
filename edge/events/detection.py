"""An event as it stands after one block, which is what both kinds of model give the pipeline."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from edge.frontend.settings import FrontEndSettings
from edge.inference.fixed_array import Angle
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


def level_db(block_power: float, settings: FrontEndSettings) -> float:
    """From power summed over a block's bins: Parseval, for one side of a Hann-windowed spectrum."""
    return 10 * math.log10(block_power * 16 / 3 / settings.fft_samples**2 / BLOCK_FRAMES)
