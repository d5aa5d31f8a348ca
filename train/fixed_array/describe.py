"""Settle what a fixed-array model takes from its data: inputs, cells and standardisation."""

import logging
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from edge.audio.file import FileSource
from edge.inference.fixed_array import FixedArray, Input, Standardisation
from edge.inference.manifest import ModelDescription
from firmware_config.errors import EdgeError
from firmware_config.geometry import SPEED_OF_SOUND_M_S, Geometry
from train.models.recipe import Recipe
from train.sets.angles import as_told, to_cells
from train.sets.cache import Features
from train.sets.layout import DataSet

log = logging.getLogger(__name__)

_THRESHOLD = 0.5
_MOST_CROWDED_SHARE = 0.1  # Of the time with sound. A pair misplaces a third source.
_WIDEST_FOR_BANDS_M = 0.15  # On a wider array, the phase turns too far within one mel band.
_SAMPLED_PIECES, _PIECE_FRAMES = 600, 50
_LEAST_DEVIATION = 1e-3  # Of the channel's largest, so that an empty band is not blown up.


def complete(recipe: Recipe, data: DataSet) -> Recipe:
    recipe, array, geometry = _at_the_sets_rate(recipe, data), data.array, Geometry(data.array)
    asked = set(recipe.inputs or ("log_mel", _direction_input(recipe, geometry)))
    inputs = tuple(sorted(asked, key=lambda name: (name != "log_mel", name)))
    if not geometry.rank:
        raise EdgeError(f"array {array.name!r}: one microphone tells no direction; train causal")
    if "intensity" in inputs and not array.ambisonics:
        raise EdgeError(f"--set: intensity needs ambisonics, which array {array.name!r} is not")
    if "band_directions" in inputs and array.ambisonics:
        raise EdgeError("--set: band_directions is for microphones; ambisonics has intensity")
    lags = 2 * geometry.aperture_m / SPEED_OF_SOUND_M_S * recipe.sample_rate_hz
    if "gcc_phat" in inputs and lags > recipe.mel_bands and recipe.size != "full":
        bands = min(math.ceil(lags / 16) * 16, Recipe().mel_bands)
        recipe = recipe.model_copy(update={"mel_bands": max(bands, recipe.mel_bands)})
    if "gcc_phat" in inputs and lags > recipe.mel_bands:
        raise EdgeError(
            f"array {array.name!r} is so wide that GCC-PHAT needs {lags + 1:.0f} lags; "
            "--set mel_bands to that or more, or lower sample_rate_hz"
        )
    if recipe.head == "classes":
        data.check_has_classes()
    cells: list[list[int]] = []
    if recipe.head not in ("classes", "regression"):
        spans = np.concatenate([each.spans for each in data.split("train")])
        cells = np.unique(to_cells(as_told(spans[:, 3:], geometry), recipe.head), axis=0).tolist()
    settled: dict[str, Any] = {"inputs": inputs, "cells": cells}
    has_band_vectors = "log_mel" in inputs and bool(asked & {"band_directions", "intensity"})
    settled["refine"] = recipe.refine and has_band_vectors and _suits_bands(recipe, geometry)
    if recipe.pair and recipe.head == "classes" and _is_crowded(data):
        log.info("Three sources often sound at once, so each class gets its own direction output")
        settled["pair"] = False
    return Recipe(**recipe.model_dump() | settled)


def _suits_bands(recipe: Recipe, geometry: Geometry) -> bool:
    """On a flat array or a line, echo pulls every band's direction towards broadside."""
    is_compact = geometry.rank == 3 and geometry.aperture_m <= _WIDEST_FOR_BANDS_M
    return is_compact and recipe.trunk == "vgg" and recipe.head == "classes"


def _direction_input(recipe: Recipe, geometry: Geometry) -> Input:
    if geometry.ambisonics:
        return "intensity"
    by_band = recipe.recipe == "tuned" and _suits_bands(recipe, geometry)
    return "band_directions" if by_band else "gcc_phat"


def _is_crowded(data: DataSet) -> bool:
    heard_s = crowded_s = 0.0
    for recording in data.split("train"):
        times_s = recording.spans[:, :2].ravel()
        order = times_s.argsort()
        sources, lengths_s = np.where(order % 2, -1, 1).cumsum()[:-1], np.diff(times_s[order])
        heard_s += lengths_s[sources > 0].sum()
        crowded_s += lengths_s[sources > 2].sum()
    return crowded_s > _MOST_CROWDED_SHARE * heard_s


def _at_the_sets_rate(recipe: Recipe, data: DataSet) -> Recipe:
    """Bands that are empty in training would be far out of range on a device that fills them."""
    with FileSource(data.split("train")[0].audio) as source:
        share = min(1, source.rate_hz / recipe.sample_rate_hz)
    scaled = {key: round(getattr(recipe, key) * share) for key in ("sample_rate_hz", "hop_samples")}
    return recipe.model_copy(update=scaled)


def describe_model(
    model: str, recipe: Recipe, data: DataSet, training: Sequence[Features]
) -> ModelDescription:
    quarter = max(recipe.frames_per_output, 4)
    quarter *= max(1, recipe.segment_frames // (4 * quarter))
    classes = data.classes if recipe.head == "classes" else ()
    fixed_array = FixedArray(
        array=data.array,
        inputs=recipe.inputs,
        window_frames=4 * quarter,
        hop_frames=2 * quarter,
        lookahead_frames=quarter,
        frames_per_output=recipe.frames_per_output,
        blind_to="elevation"
        if recipe.head == "azimuth"
        else ("azimuth" if recipe.head == "elevation" else None),
        refine=recipe.refine,
        standardisation=_standardisation(training),
    )
    return ModelDescription(
        model=model,
        model_settings=recipe.model_dump(mode="json"),
        classes=classes,
        thresholds=dict.fromkeys(classes, _THRESHOLD),
        front_end=recipe.front_end,
        memory_steps=1,
        fold=data.fold,
        fixed_array=fixed_array,
    )


def _standardisation(training: Sequence[Features]) -> Standardisation:
    rng, frames = np.random.default_rng(0), 0
    sums: np.ndarray | float = 0.0
    for index in rng.integers(len(training), size=_SAMPLED_PIECES):
        cached = training[index]
        piece = cached.read(int(rng.integers(cached.frames)), _PIECE_FRAMES).astype(float)
        sums = sums + np.stack([piece.sum(axis=1), np.square(piece).sum(axis=1)])
        frames += piece.shape[1]
    mean, square = np.asarray(sums) / frames
    deviation = np.sqrt((square - mean**2).clip(0))
    deviation = np.maximum(
        deviation, deviation.max(axis=1, keepdims=True) * _LEAST_DEVIATION + 1e-6
    )
    return Standardisation(mean=mean.round(7).tolist(), deviation=deviation.round(7).tolist())
