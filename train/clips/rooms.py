"""Random small arrays in random rooms, made from plane waves so that they cost little."""

from dataclasses import dataclass

import numpy as np
from scipy import fft
from scipy.spatial.distance import pdist

from firmware_config.array import Array
from firmware_config.geometry import Geometry

RESPONSE_S = 0.6
_EARLY_ECHOES = 8
_TAIL_WAVES = 10
_LEAD_SAMPLES = 16  # Room for microphones that hear the wave before the array's centre does.


@dataclass(frozen=True)
class Room:
    geometry: Geometry
    directions: np.ndarray  # (2, 3)
    responses: np.ndarray  # (2, microphones, taps), each source's of unit energy


def random_directions(rng: np.random.Generator, count: int) -> np.ndarray:
    vectors = rng.standard_normal((count, 3))
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def random_room(rng: np.random.Generator, rate_hz: int) -> Room:
    """Two sources at least 35 degrees apart, from outdoors to a reverberant hall."""
    microphones = rng.choice([1, 2, 3, 4, 6], p=[0.08, 0.07, 0.15, 0.6, 0.1])
    positions = np.zeros((microphones, 3))
    while (pdist(positions) < 0.01).any():
        positions = random_directions(rng, microphones) * rng.uniform(0.03, 0.09)
    geometry = Geometry(Array(positions_m=positions.tolist()))
    directions = random_directions(rng, 2)
    while directions[0] @ directions[1] > np.cos(np.radians(35)):
        directions = random_directions(rng, 2)
    rt60_s = rng.uniform(0.1, 0.9)
    echo_db = rng.uniform(-30, -10) if rng.random() < 0.2 else rng.uniform(-10, 8)
    responses = [_response(rng, geometry, each, rt60_s, echo_db, rate_hz) for each in directions]
    return Room(geometry, directions, np.stack(responses))


def _response(
    rng: np.random.Generator,
    geometry: Geometry,
    direction: np.ndarray,
    rt60_s: float,
    echo_db: float,
    rate_hz: int,
) -> np.ndarray:
    time_s = np.arange(int(RESPONSE_S * rate_hz)) / rate_hz
    waves = np.zeros((1 + _EARLY_ECHOES + _TAIL_WAVES, len(time_s)), np.float32)
    early, tail = waves[1 : 1 + _EARLY_ECHOES], waves[1 + _EARLY_ECHOES :]
    delays_s = rng.uniform(0.003, 0.03, _EARLY_ECHOES)
    early[range(_EARLY_ECHOES), (delays_s * rate_hz).astype(int)] = 1 / (delays_s + 0.005)
    envelope = 10 ** (-3 * time_s / rt60_s) * np.interp(time_s, [0.008, 0.03], [0, 1])
    tail[:] = rng.standard_normal(tail.shape) * envelope
    for part, share in ((early, 0.3), (tail, 0.7)):
        part *= np.sqrt(share * 10 ** (echo_db / 10) / np.square(part).sum())
    waves[0, 0] = 1
    arrivals = np.vstack([direction, random_directions(rng, len(waves) - 1)])
    delay = geometry.arrival_s(arrivals) * rate_hz + _LEAD_SAMPLES
    phase = (delay[..., None] * -2 * np.pi * fft.rfftfreq(len(time_s))).astype(np.float32)
    spectrum = (fft.rfft(waves)[:, None] * (np.cos(phase) + 1j * np.sin(phase))).sum(axis=0)
    response = fft.irfft(spectrum, len(time_s))
    return response / np.sqrt(np.square(response).sum(axis=1).mean())
