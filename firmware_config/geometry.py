"""What an array's shape can tell about direction, and when a plane wave reaches each microphone."""

import math
from collections.abc import Sequence
from typing import Literal

import numpy as np

from firmware_config.array import Array

Ambiguity = Literal["none", "up_down", "cone"]
SPEED_OF_SOUND_M_S = 343.0
# Ambisonic input is located as if this tetrahedron had heard it.
VIRTUAL_POSITIONS_M = 0.025 * np.array([[1, 1, 1], [1, -1, -1], [-1, 1, -1], [-1, -1, 1]])
_THIN = 0.06  # An axis shorter than this share of the longest carries no usable delay.
# The sine of the lean, 17 degrees, within which a board counts as level or as upright. Less would
# mirror the sources above a board that is only mounted a little askew.
_LEAN = 0.3
_AMBIGUITIES: tuple[Ambiguity, ...] = ("none", "cone", "up_down", "none")
_FRONT, _LEFT, _UP = np.eye(3)


def unit_vector(azimuth_deg: float | np.ndarray, elevation_deg: float | np.ndarray) -> np.ndarray:
    azimuth, elevation = np.broadcast_arrays(np.radians(azimuth_deg), np.radians(elevation_deg))
    level = np.cos(elevation)
    return np.stack([level * np.cos(azimuth), level * np.sin(azimuth), np.sin(elevation)], axis=-1)


def azimuth_elevation_deg(x: float, y: float, z: float) -> tuple[float, float]:
    return math.degrees(math.atan2(y, x)), math.degrees(math.atan2(z, math.hypot(x, y)))


def angle_deg(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Between two unit vectors, or between each row of `first` and each row of `second`."""
    return np.degrees(np.arccos(np.clip(first @ second.T, -1, 1)))


class Geometry:
    """Directions are unit vectors. Of those that an array confuses, one stands for them all:
    for a flat array the upper one if it is level, the front one if it is upright, and the one
    nearer the horizon if it is tilted; and for a line the level one in front (to the left if the
    line points forward).
    """

    def __init__(self, array: Array, speed_of_sound_m_s: float = SPEED_OF_SOUND_M_S) -> None:
        self.array, self.ambisonics = array, array.ambisonics
        self.speed_of_sound_m_s = speed_of_sound_m_s
        positions = VIRTUAL_POSITIONS_M if array.ambisonics else np.array(array.positions_m)
        self._sphere_radius_m = array.sphere_radius_m
        self.positions_m = positions - positions.mean(axis=0)
        self._outward = positions / np.linalg.norm(positions, axis=1, keepdims=True).clip(1e-9)
        self.spacings_m = np.linalg.norm(positions[:, None] - positions, axis=-1)
        self.aperture_m = float(self.spacings_m.max())
        _, extents, axes = np.linalg.svd(self.positions_m)
        self.rank = int((extents > _THIN * extents[0]).sum())
        self.axes = axes[: self.rank]
        self.ambiguity = _AMBIGUITIES[self.rank]
        blind = np.eye(3) - self.axes.T @ self.axes
        preferred = (_UP, _FRONT, _LEFT) if self.rank == 2 else (_FRONT, _LEFT)
        sides = [blind @ side for side in preferred if np.linalg.norm(blind @ side) > _LEAN]
        self.side = sides[0] / np.linalg.norm(sides[0]) if sides else np.zeros(3)
        self._frame = np.vstack([self.axes, self.side])
        self._is_tilted = self.rank == 2 and _LEAN < self.side[2] < math.sqrt(1 - _LEAN**2)

    def part(self, microphones: Sequence[int]) -> "Geometry":
        """That of some of the microphones. One alone, of any array, tells no direction."""
        if len(microphones) == 1:
            return Geometry(Array(positions_m=((0, 0, 0),)), self.speed_of_sound_m_s)
        if len(microphones) == self.array.microphones:
            return self
        positions = tuple(self.array.positions_m[index] for index in microphones)
        array = Array(positions_m=positions, sphere_radius_m=self._sphere_radius_m)
        return Geometry(array, self.speed_of_sound_m_s)

    def arrival_s(self, directions: np.ndarray) -> np.ndarray:
        """(..., 3) directions to (..., microphones) arrival times, relative to the centre."""
        if self._sphere_radius_m is None:
            return directions @ self.positions_m.T / -self.speed_of_sound_m_s
        # On the shadowed side of a rigid sphere, sound creeps round the surface.
        facing = (directions @ self._outward.T).clip(-1, 1)
        path = np.where(facing > 0, facing, np.arcsin(facing))
        return path * (self._sphere_radius_m / -self.speed_of_sound_m_s)

    def direction_from(
        self, seen: Sequence[float] | np.ndarray, side: np.ndarray | None = None
    ) -> np.ndarray:
        """The direction whose components along `axes` are `seen`, or the nearest that exists.

        `side` replaces the usual choice among the directions that the array confuses.
        """
        length = math.hypot(*seen)
        if self.rank == 3 or length >= 1:
            return np.dot([each / length for each in seen], self.axes)
        if side is None and self._is_tilted and np.dot(seen, self.axes[:, 2]) > 0:
            side = -self.side
        frame = self._frame if side is None else np.vstack([self.axes, side])
        return np.dot([*seen, math.sqrt(1 - length**2)], frame)

    def angles_deg(self, direction: np.ndarray) -> tuple[float | None, float | None]:
        """Azimuth and elevation, with None for what the array cannot tell."""
        azimuth, elevation = azimuth_elevation_deg(*direction.tolist())
        if self.rank == 0:
            return None, None
        if self.rank == 1:
            return (None, elevation) if abs(self.axes[0, 2]) > 0.95 else (azimuth, None)
        return azimuth, elevation
