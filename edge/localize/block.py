"""A block of frames, the unit in which sources are found and followed."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from edge.frontend.gcc import phasors
from edge.frontend.stft import Spectra
from edge.localize.floor import SILENCE, Background

BLOCK_FRAMES = 4


class Block:
    def __init__(self, spectra: Spectra, summed_power: np.ndarray, power: np.ndarray) -> None:
        self.spectra = spectra
        self.summed_power = summed_power  # (frames, bins) over channels, in mantissa units.
        self.power = power  # (frames, bins) float32: the channels' mean, with samples at +-1.
        # The tracker fills these in.
        self.background = Background(power[0], power[0])
        self.coherences: dict[object, np.ndarray] = {}

    @cached_property
    def phasors(self) -> np.ndarray:
        """Made on demand, since a quiet block never needs them."""
        return phasors(self.spectra)


def split_blocks(spectra: Spectra, frames: int = BLOCK_FRAMES) -> Iterator[Block]:
    summed = np.add.reduce(spectra.power, axis=1)
    scale = np.ldexp(1 / spectra.power.shape[1], 2 * spectra.exponent)
    power = (summed * scale[:, None]).astype(np.float32)
    power += SILENCE
    for start in range(0, len(power), frames):
        stop = start + frames
        yield Block(spectra.frames(start, stop), summed[start:stop], power[start:stop])
