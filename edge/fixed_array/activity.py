"""Whether anything is sounding, by the localiser's own background and onset weights."""

from typing import NamedTuple

import numpy as np

from edge.frontend.noise_floor import NoiseFloor
from edge.localize.block import Block
from edge.localize.weights import Onsets, salience

_SOUNDING_BINS = 6.0  # Fewer hear fainter sounds, and wake the network for noise.
_FRESH_BINS = 4.0  # Fewer start a source sooner, and more often on an echo.


class Heard(NamedTuple):
    sounding: bool
    fresh_bins: float  # Those that rose above their own echo, and so hold direct sound.
    power: float
    unsure: bool  # There is sound, but no background yet to tell it from.

    @property
    def fresh(self) -> bool:
        return self.sounding and self.fresh_bins > _FRESH_BINS


class Activity:
    def __init__(self, band: np.ndarray) -> None:
        self._band = band
        self._floor, self._onsets = NoiseFloor(len(band)), Onsets(len(band))

    def update(self, block: Block) -> Heard:
        background = self._floor.update(block.power)
        salient = salience(block.power, background.ceiling, self._band)
        bins = float(salient.sum())
        above = bins > _SOUNDING_BINS
        if not above:
            self._floor.adapt(bins)
        fresh_bins = float((self._onsets.weigh(block.power) * salient).sum())
        power = float(block.power.sum(axis=0).dot(self._band))
        return Heard(above and not background.cold, fresh_bins, power, above and background.cold)
