"""A random small array in a random space, with two places from which it hears sound."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.random import Generator
from scipy import fft
from scipy.spatial.distance import pdist

from firmware_config.array import Array
from firmware_config.geometry import Geometry
from train.synth.pickup import Pickup, random_directions
from train.synth.room import Outdoors, Room, Space, StatisticalRoom

RESPONSE_S = 0.6  # Longer responses add little that a network could use, and cost time.
_MICROPHONES = {1: 0.1, 2: 0.08, 3: 0.3, 4: 0.45, 6: 0.07}  # By share. Fewer render faster.
_APART_COSINE = np.cos(np.radians(35))


@dataclass(frozen=True)
class Placement:
    geometry: Geometry
    pickup: Pickup
    directions: np.ndarray  # (2, 3)
    responses: np.ndarray  # (2, microphones, taps), each source's of unit energy
    _spectra: dict[int, np.ndarray] = field(default_factory=dict)

    def spectra(self, size: int) -> np.ndarray:
        if size not in self._spectra:
            self._spectra[size] = fft.rfft(self.responses, size)
        return self._spectra[size]


def random_array(rng: Generator, microphones: int) -> Array:
    positions = np.zeros((microphones, 3))
    while (pdist(positions) < 0.01).any():
        positions = random_directions(rng, microphones) * rng.uniform(0.03, 0.08)
    return Array(positions_m=positions.tolist())


def random_placement(
    rng: Generator, rate_hz: int, measured: Sequence[np.ndarray] = (), array: Array | None = None
) -> Placement:
    """`measured` are one-channel responses of real rooms, whose decay some spaces get."""
    array = array or random_array(rng, rng.choice([*_MICROPHONES], p=[*_MICROPHONES.values()]))
    pickup, directions = Pickup(array, rate_hz), np.ones((2, 3))
    while directions[0] @ directions[1] > _APART_COSINE:
        directions = random_directions(rng, 2) * [1, 1, 0.4]
        directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    space, array_m = _random_space(rng, rate_hz, measured)
    responses = np.zeros((2, array.microphones, int(RESPONSE_S * rate_hz)), np.float32)
    for response, direction in zip(responses, directions, strict=True):
        source_m = array_m + direction * min(rng.uniform(1, 2.2), 1.4 / abs(direction[2]))
        whole = space.response(pickup, array_m, source_m, rng)[:, : response.shape[1]]
        response[:, : whole.shape[1]] = whole / np.sqrt(np.square(whole).sum(axis=1).mean())
    return Placement(Geometry(array), pickup, directions, responses)


def _random_space(
    rng: Generator, rate_hz: int, measured: Sequence[np.ndarray]
) -> tuple[Space, np.ndarray]:
    kind, room = rng.random(), Room.draw(rng)
    if kind < 0.15:
        return Outdoors(scatter_db=rng.uniform(-30, -10)), np.array([0, 0, rng.uniform(1.5, 5)])
    if kind < 0.4:
        return StatisticalRoom(rng.uniform(0.1, 0.9), rng.uniform(-10, 8)), np.zeros(3)
    if kind < 0.6 and measured:
        room = room.with_tail_of(measured[int(rng.integers(len(measured)))], rate_hz)
    else:
        room = Room(room.size_m, rng.uniform(0.15, 0.8))
    return room, room.draw_place(rng)
