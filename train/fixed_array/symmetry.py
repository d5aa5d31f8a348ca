"""The turns and mirrorings that leave an array as it was, and what each does to its features.

Only those that keep the vertical upright or flip it are used, so that elevations stay in range.
"""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from edge.fixed_array.features import AMBISONIC_AXES, channel_slices
from edge.frontend.gcc import microphone_pairs
from edge.inference.fixed_array import Input
from firmware_config.geometry import Geometry

_TOLERANCE = 0.02  # Of the aperture. More admits a measured array file, and blurs the labels.


class Symmetry(NamedTuple):
    """Were each source at `matrix @ direction`, channel i would hear signs[i] * sources[i]."""

    matrix: np.ndarray
    sources: np.ndarray
    signs: np.ndarray


def symmetries(geometry: Geometry) -> list[Symmetry]:
    """The identity is the first."""
    if geometry.ambisonics:
        axes = np.eye(3)[AMBISONIC_AXES[geometry.ambisonics]]
        return [_of_ambisonics(matrix, axes) for matrix in _candidates(np.vstack([axes, -axes]))]
    found, positions_m = [], geometry.positions_m
    for matrix in _candidates(positions_m):
        misses_m = np.linalg.norm(positions_m[:, None] - positions_m @ matrix.T, axis=-1)
        fits = misses_m.min(axis=1).max() <= _TOLERANCE * geometry.aperture_m
        if fits and np.allclose(matrix @ geometry.side, geometry.side, atol=_TOLERANCE):
            found.append(Symmetry(matrix, misses_m.argmin(axis=1), np.ones(len(positions_m))))
    return found


def _candidates(points: np.ndarray) -> Iterator[np.ndarray]:
    """Each way to bring the point farthest from the vertical to the azimuth of another."""
    level = points[:, 0] + 1j * points[:, 1]
    azimuths = np.angle(level)
    farthest = azimuths[np.abs(level).argmax()]
    for mirror, flip in product((1, -1), repeat=2):
        for turn_deg in np.unique(np.rint(np.degrees(azimuths - mirror * farthest)) % 360):
            cos, sin = np.cos(np.radians(turn_deg)), np.sin(np.radians(turn_deg))
            yield np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]]) * [1, mirror, flip]


def _of_ambisonics(matrix: np.ndarray, axes: np.ndarray) -> Symmetry:
    mixing = np.eye(4)
    mixing[1:, 1:] = np.rint(axes @ matrix @ axes.T)
    return Symmetry(matrix, np.abs(mixing).argmax(axis=1), mixing.sum(axis=1))


class ChannelSwap:
    """Turns features and targets into those of the same scene after a symmetry."""

    def __init__(self, symmetry: Symmetry, inputs: Sequence[Input]) -> None:
        self._matrix = matrix = symmetry.matrix.astype(np.float32)
        self._flips = np.array([1, np.linalg.det(matrix[:2, :2]), matrix[2, 2]], np.float32)
        self._turn = float(np.arctan2(matrix[1, 0], matrix[0, 0]))
        self._parts = channel_slices(inputs, len(symmetry.sources))
        sources, signs, self._backwards = [], [], np.empty(0, int)
        for name, part in self._parts.items():
            own_sources, own_signs, backwards = _rearrangement(name, symmetry)
            sources.append(part.start + own_sources)
            signs.append(own_signs)
            if name == "gcc_phat":
                self._backwards = part.start + np.flatnonzero(backwards)
        self._sources = np.concatenate(sources)
        self._inverted = np.flatnonzero(np.concatenate(signs) < 0)

    def __call__(self, features: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(channels, frames, bands) before standardisation, and (frames, tracks, 3)."""
        features = features[self._sources].astype(np.float32)
        phase = self._parts.get("phase", slice(0, 0))
        for channel in self._inverted:
            if phase.start <= channel < phase.stop:
                features[channel] -= np.copysign(np.pi, features[channel])
            else:
                features[channel] *= -1
        if vectors := self._parts.get("band_directions"):
            features[vectors] = np.tensordot(self._matrix, features[vectors], 1)
        first = 1 - features.shape[2] % 2  # Of an even number of lags, the lowest has no mirror.
        features[self._backwards, :, first:] = features[self._backwards, :, first:][..., ::-1]
        targets = targets * self._flips
        targets[..., 1] = (targets[..., 1] + self._turn + np.pi) % (2 * np.pi) - np.pi
        return features, targets


def _rearrangement(name: Input, symmetry: Symmetry) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each of an input's channels its source and sign, and which pairs have changed places."""
    _, sources, signs = symmetry
    earlier, later = microphone_pairs(len(sources))
    numbers = np.zeros((len(sources),) * 2, int)
    numbers[earlier, later] = numbers[later, earlier] = range(len(earlier))
    pairs, pair_signs = numbers[sources[earlier], sources[later]], signs[earlier] * signs[later]
    backwards = sources[earlier] > sources[later]
    match name:
        case "gcc_phat":
            sources, signs = pairs, pair_signs
        case "phase_difference" | "cross_spectrum":
            sources = np.concatenate([pairs, pairs + len(pairs)])
            signs = np.concatenate([pair_signs, np.where(backwards, -pair_signs, pair_signs)])
        case "intensity":
            sources, signs = sources[1:] - 1, signs[1:]
        case "band_directions":
            sources, signs = np.arange(3), np.ones(3)
        case "log_mel" | "magnitude" | "compressed_magnitude":
            signs = np.abs(signs)
    return sources, signs, backwards
