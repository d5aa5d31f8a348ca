"""The room simulator. A space gives distinct early waves, and a diffuse tail for the rest.

Places are in metres, and audio is (channels, samples) at the pickup's rate. The direct sound always
has unit gain and no delay, however far its source is.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from scipy.signal import istft, oaconvolve, stft

from train.synth.pickup import Pickup, Waves, random_directions

_SMALLEST_M, _LARGEST_M = (5.5, 5.5, 3.2), (14.0, 10.0, 4.5)
_RT60_RANGE_S = (0.3, 0.7)
_CLEARANCE_M = np.array([2.2, 2.2, 1.45])  # Room for a source 2 m away and 40 degrees up or down.
_SABINE_S_M = 0.161
_IN_PHASE_BOUNCES = 3  # Later images alternate in sign, or they would add up to a rumble.
_LONGEST_TAIL_S = 2.0
_ENVELOPE_S = 0.008  # The frames in which a measured tail's decay is copied.
_PATH_STEP_S = 0.05  # Shorter steps follow a fast source more smoothly, and cost more.
_RANDOM_ECHOES, _RANDOM_ECHOES_S, _RANDOM_ECHOES_SHARE = 8, (0.003, 0.03), 0.3

Path = Callable[[float], np.ndarray]  # From seconds since a sound began to its source's place.


class Space(ABC):
    def response(
        self, pickup: Pickup, array_m: np.ndarray, source_m: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """(channels, taps), with the direct sound at `pickup.lead_taps`."""
        early = pickup.response(self._waves(array_m, source_m, pickup.speed_of_sound_m_s, rng))
        tail = self._tail(pickup, float(np.linalg.norm(source_m - array_m)), rng)
        taps = max(early.shape[1], pickup.lead_taps + tail.shape[1])
        response = np.zeros((pickup.channels, taps), np.float32)
        _add(response, early, 0)
        _add(response, tail, pickup.lead_taps)
        return response

    def hear(
        self,
        sound: np.ndarray,
        pickup: Pickup,
        array_m: np.ndarray,
        source_m: np.ndarray | Path,
        rng: np.random.Generator,
    ) -> np.ndarray:
        """`sound` and its echo. A moving source is cross-faded from place to place."""
        dry = sound.astype(np.float32)[None]
        if not callable(source_m):
            response = self.response(pickup, array_m, source_m, rng)
            return oaconvolve(dry, response, axes=1)[:, pickup.lead_taps :]
        step = round(_PATH_STEP_S * pickup.rate_hz)
        tail = self._tail(pickup, float(np.linalg.norm(source_m(0) - array_m)), rng)
        wet = np.pad(oaconvolve(dry, tail, axes=1), ((0, 0), (step + pickup.lead_taps, step)))
        dry, fade = np.pad(dry, ((0, 0), (step, 2 * step))), np.bartlett(2 * step + 1)[:-1]
        for start in range(0, len(sound) + step, step):
            place_m = source_m(start / pickup.rate_hz)
            early = pickup.response(self._waves(array_m, place_m, pickup.speed_of_sound_m_s, rng))
            _add(wet, oaconvolve(dry[:, start : start + 2 * step] * fade, early, axes=1), start)
        return wet[:, step + pickup.lead_taps :]

    @abstractmethod
    def _waves(
        self, array_m: np.ndarray, source_m: np.ndarray, speed_m_s: float, rng: np.random.Generator
    ) -> Waves: ...

    @abstractmethod
    def _tail(self, pickup: Pickup, distance_m: float, rng: np.random.Generator) -> np.ndarray:
        """(channels, taps), from the time of the direct sound."""


@dataclass(frozen=True)
class Room(Space):
    """A shoebox from the origin to `size_m`, by the image method. An RT60 of 0 has no echo."""

    size_m: np.ndarray
    rt60_s: float
    early_s: float = 0.05  # Images are summed for so long; their number grows with its cube.
    measured: np.ndarray | None = field(default=None, repr=False)

    @staticmethod
    def draw(rng: np.random.Generator) -> "Room":
        return Room(rng.uniform(_SMALLEST_M, _LARGEST_M), rng.uniform(*_RT60_RANGE_S))

    def draw_place(self, rng: np.random.Generator) -> np.ndarray:
        return rng.uniform(_CLEARANCE_M, self.size_m - _CLEARANCE_M)

    def with_tail_of(self, response: np.ndarray, rate_hz: int) -> "Room":
        """This shape, with the RT60 and each band's decay of a measured one-channel response.

        `rate_hz` is the response's rate, and must be the pickup's too.
        """
        measured = response[np.abs(response).argmax() :][: round(_LONGEST_TAIL_S * rate_hz)]
        left = np.cumsum(np.square(measured[::-1], dtype=float))[::-1]
        left = left[round(_ENVELOPE_S * rate_hz) :]  # Without the direct sound.
        rt60_s = 3 * max(1, int((left > left[0] / 100).sum())) / rate_hz
        return replace(self, rt60_s=rt60_s, measured=measured)

    def _waves(
        self, array_m: np.ndarray, source_m: np.ndarray, speed_m_s: float, rng: np.random.Generator
    ) -> Waves:
        size_m = self.size_m
        reach_m = np.linalg.norm(source_m - array_m) + self.early_s * speed_m_s
        cells = [np.arange(-count, count + 1) for count in (reach_m // size_m + 1).astype(int)]
        axes = [
            cell * side + np.where(cell % 2, side - place, place)
            for cell, side, place in zip(cells, size_m, source_m, strict=True)
        ]
        origins_m = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 3) - array_m
        bounces = np.abs(np.meshgrid(*cells)).sum(axis=0).ravel()
        near = np.einsum("ij,ij->i", origins_m, origins_m) < reach_m**2
        origins_m, bounces = origins_m[near], bounces[near]
        surface_m2 = 2 * size_m @ np.roll(size_m, 1)
        absorption = _SABINE_S_M * size_m.prod() / surface_m2 / max(self.rt60_s, 1e-3)
        reflection = max(0, 1 - absorption) ** 0.5 * np.where(bounces > _IN_PHASE_BOUNCES, -1, 1)
        return _from_images(origins_m, reflection**bounces, speed_m_s)

    def _tail(self, pickup: Pickup, distance_m: float, rng: np.random.Generator) -> np.ndarray:
        if self.rt60_s <= self.early_s:
            return np.zeros((pickup.channels, round(self.early_s * pickup.rate_hz)), np.float32)
        time_s = _tail_times_s(self.rt60_s, pickup)
        # Images fill space at one to each room's volume, which sets the tail's level.
        speed_m_s, late = pickup.speed_of_sound_m_s, time_s >= self.early_s
        power = 4 * np.pi * speed_m_s * distance_m**2 / self.size_m.prod() / pickup.rate_hz
        envelope = power**0.5 * 10 ** (-3 * (time_s + distance_m / speed_m_s) / self.rt60_s) * late
        tail = pickup.diffuse(len(time_s), rng)
        if self.measured is None:
            return tail * envelope.astype(np.float32)
        tail = _shaped_like(tail, self.measured, round(_ENVELOPE_S * pickup.rate_hz)) * late
        return (tail * np.linalg.norm(envelope) / np.linalg.norm(tail[0])).astype(np.float32)


class Wall(NamedTuple):
    """An endless plane, such as the ground or a house front."""

    point_m: Sequence[float] | np.ndarray
    normal: Sequence[float] | np.ndarray  # A unit vector.
    reflection: float = 0.8  # Of the amplitude.


GROUND = Wall((0, 0, 0), (0, 0, 1), 0.6)


@dataclass(frozen=True)
class Outdoors(Space):
    """One echo from each wall, and faint scatter from trees and the like."""

    walls: Sequence[Wall] = (GROUND,)
    scatter_db: float = -25.0  # Its energy, against that of the direct sound.
    rt60_s: float = 0.5

    def _waves(
        self, array_m: np.ndarray, source_m: np.ndarray, speed_m_s: float, rng: np.random.Generator
    ) -> Waves:
        images_m, reflections = [source_m], [1.0]
        for point_m, normal, reflection in self.walls:
            height_m = np.dot(source_m - point_m, normal)
            if height_m * np.dot(array_m - point_m, normal) >= 0:  # One between them casts no echo.
                images_m.append(source_m - 2 * height_m * np.array(normal))
                reflections.append(reflection)
        return _from_images(np.array(images_m) - array_m, np.array(reflections), speed_m_s)

    def _tail(self, pickup: Pickup, distance_m: float, rng: np.random.Generator) -> np.ndarray:
        return _decaying_noise(pickup, self.rt60_s, 10 ** (self.scatter_db / 10), rng)


@dataclass(frozen=True)
class StatisticalRoom(Space):
    """No shape, but new random echoes in each response, which costs least. For still sources."""

    rt60_s: float
    echo_db: float  # The energy of all echo, against that of the direct sound.

    def _waves(
        self, array_m: np.ndarray, source_m: np.ndarray, speed_m_s: float, rng: np.random.Generator
    ) -> Waves:
        delays_s = rng.uniform(*_RANDOM_ECHOES_S, _RANDOM_ECHOES)
        paths_m = np.linalg.norm(source_m - array_m) + delays_s * speed_m_s
        energy = _RANDOM_ECHOES_SHARE * 10 ** (self.echo_db / 10)
        gains = energy**0.5 / paths_m / np.linalg.norm(1 / paths_m)
        origins_m = random_directions(rng, _RANDOM_ECHOES) * paths_m[:, None]
        return Waves(
            np.vstack([source_m - array_m, origins_m]), np.append(0, delays_s), np.append(1, gains)
        )

    def _tail(self, pickup: Pickup, distance_m: float, rng: np.random.Generator) -> np.ndarray:
        energy = (1 - _RANDOM_ECHOES_SHARE) * 10 ** (self.echo_db / 10)
        return _decaying_noise(pickup, self.rt60_s, energy, rng)


def _from_images(origins_m: np.ndarray, reflections: np.ndarray, speed_m_s: float) -> Waves:
    paths_m = np.linalg.norm(origins_m, axis=1)
    direct_m = paths_m.min()
    return Waves(origins_m, (paths_m - direct_m) / speed_m_s, reflections * direct_m / paths_m)


def _tail_times_s(rt60_s: float, pickup: Pickup) -> np.ndarray:
    return np.arange(round(min(rt60_s, _LONGEST_TAIL_S) * pickup.rate_hz)) / pickup.rate_hz


def _decaying_noise(
    pickup: Pickup, rt60_s: float, energy: float, rng: np.random.Generator
) -> np.ndarray:
    time_s = _tail_times_s(rt60_s, pickup)
    envelope = 10 ** (-3 * time_s / rt60_s) * np.interp(time_s, [0.008, 0.03], [0, 1])
    envelope *= energy**0.5 / np.linalg.norm(envelope)
    return pickup.diffuse(len(time_s), rng) * envelope.astype(np.float32)


def _shaped_like(noise: np.ndarray, model: np.ndarray, frame: int) -> np.ndarray:
    """`noise`, with the short-time magnitudes of `model`."""
    taps = noise.shape[1]
    model = np.pad(model[:taps], (0, max(0, taps - len(model))))
    spectra = stft(noise, nperseg=frame)[2] * np.abs(stft(model, nperseg=frame)[2])
    return istft(spectra, nperseg=frame)[1][:, :taps]


def _add(target: np.ndarray, part: np.ndarray, start: int) -> None:
    stretch = target[:, start : start + part.shape[1]]
    stretch += part[:, : stretch.shape[1]]
