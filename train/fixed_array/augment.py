"""Vary segments in the feature domain, which costs far less than making features again.

A segment is (channels, frames, bands) features and (frames, tracks, 3) targets.
"""

import numpy as np
from numpy.random import Generator

from edge.fixed_array.features import channel_slices
from edge.frontend.mel import mel_filters
from edge.inference.fixed_array import FixedArray
from firmware_config.geometry import Geometry
from train.fixed_array.symmetry import ChannelSwap, symmetries
from train.models.recipe import Recipe
from train.sets.angles import cells_hold

Segment = tuple[np.ndarray, np.ndarray]

_MASKS, _MOST_MASKED_SHARE = 2, 0.1  # Of the frames, and of the bands.
# More of these makes a model hold for other cards and clips, and learn more slowly.
_GAIN_DB, _EQUALISER_DB, _EQUALISER_KNOTS = 4.0, 3.0, 6  # Standard deviations.
_MOST_SHIFTED_SHARE = 0.04  # Of the bands.
_NEPERS_PER_DB = np.float32(np.log(10) / 10)


class Augmenter:
    def __init__(self, recipe: Recipe, fixed_array: FixedArray) -> None:
        self._recipe = recipe
        self._parts = channel_slices(recipe.inputs, fixed_array.array.microphones)
        found = symmetries(Geometry(fixed_array.array))[: None if recipe.swaps else 1]
        kept = [each for each in found if cells_hold(recipe.cells, each.matrix, recipe.head)]
        self._swaps = [ChannelSwap(each, recipe.inputs) for each in kept]
        bins = (mel_filters(recipe.front_end) > 0).sum(axis=0, dtype=np.float32)
        self._band_widths = bins / bins.sum()

    def vary(self, segment: Segment, rng: Generator) -> Segment:
        """From another side of the array, and at another level, colour and pitch."""
        features, targets = self._swaps[rng.integers(len(self._swaps))](*segment)
        if self._recipe.equalise and "log_mel" in self._parts:
            log_mel, bands = features[self._parts["log_mel"]], np.arange(features.shape[2])
            knots_db = rng.normal(rng.normal(0, _GAIN_DB), _EQUALISER_DB, _EQUALISER_KNOTS)
            gains_db = np.interp(bands, np.linspace(0, bands[-1], len(knots_db)), knots_db)
            heard = bands + rng.uniform(-1, 1) * _MOST_SHIFTED_SHARE * len(bands)
            shift = (1 - np.abs(bands[:, None] - heard.clip(0, bands[-1]))).clip(0)
            log_mel[:] = log_mel @ shift.astype(np.float32) + gains_db.astype(np.float32)
        return features, targets

    def overlap(self, first: Segment, second: Segment) -> Segment:
        """Nearly the features of both sounding at once: each band belongs to the louder."""
        features, mel = np.stack([first[0], second[0]]), self._parts["log_mel"]
        powers = np.exp(features[:, mel] * _NEPERS_PER_DB)
        own = powers.sum(axis=1, keepdims=True)
        shares = own / own.sum(axis=0)
        for name in self._parts.keys() & {"intensity", "band_directions"}:
            features[:, self._parts[name]] *= shares
        if "gcc_phat" in self._parts:  # A source's peak is as high as the bins that it keeps.
            features[:, self._parts["gcc_phat"]] *= shares @ self._band_widths[:, None]
        mixed = features.sum(axis=0)
        mixed[mel] = np.log(powers.sum(axis=0)) / _NEPERS_PER_DB
        return mixed, np.where(first[1][..., :1] > 0, first[1], second[1])

    def mask(self, standardised: np.ndarray, rng: Generator) -> None:
        """Set stretches of frames and of bands to the mean. GCC-PHAT, the last, has no bands."""
        with_bands = standardised[: self._parts.get("gcc_phat", slice(None, None)).start]
        for view in [standardised, with_bands.swapaxes(1, 2)] * _MASKS:
            width = rng.integers(int(view.shape[1] * _MOST_MASKED_SHARE) + 1)
            start = rng.integers(view.shape[1] - width + 1)
            view[:, start : start + width] = 0
