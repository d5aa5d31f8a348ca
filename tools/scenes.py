"""Simulated scenes with known answers, for tests and benchmarks."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from edge.demo.sounds import RATE_HZ
from firmware_config.array import Array
from firmware_config.geometry import unit_vector
from train.synth import room as simulator
from train.synth.pickup import Pickup

_EARLY_S = 0.08
_FURTHEST = 0.92  # Of the way to a wall. A source beyond is drawn in.


@dataclass(frozen=True)
class Source:
    samples: np.ndarray
    onset_s: float
    azimuth_deg: float
    elevation_deg: float = 20.0
    label: str = "unknown"
    gain_db: float = 0.0
    distance_m: float = 1.5
    speed_deg_s: float = 0.0

    def direction(self, since_onset_s: float) -> np.ndarray:
        return unit_vector(self.azimuth_deg + self.speed_deg_s * since_onset_s, self.elevation_deg)

    def truth(self) -> dict[str, Any]:
        return {
            "label": self.label,
            "onset": self.onset_s,
            "offset": self.onset_s + len(self.samples) / RATE_HZ,
            "azimuth": self.azimuth_deg,
            "elevation": self.elevation_deg,
            "speed": self.speed_deg_s,
        }


@dataclass(frozen=True)
class Room:
    """Where a scene plays. An RT60 of 0 has no echo. The SNR is against a source of gain 0 dB."""

    rt60_s: float = 0.3
    snr_db: float = 25.0
    size_m: np.ndarray = field(default_factory=lambda: np.array([7.0, 6.0, 3.2]))
    array_height_m: float = 1.35
    array_place: tuple[float, float] = (0.47, 0.52)  # As shares of the length and the width.
    space: simulator.Space | None = None  # In place of the plain shoebox.

    def add(
        self, audio: np.ndarray, pickup: Pickup, source: Source, rng: np.random.Generator
    ) -> None:
        """Add the source and its echo, whose power together is set by its gain."""
        space = self.space or simulator.Room(self.size_m, self.rt60_s, _EARLY_S)
        array_m = np.append(self.size_m[:2] * self.array_place, self.array_height_m)

        def place_m(since_onset_s: float) -> np.ndarray:
            offset_m = source.distance_m * source.direction(since_onset_s)
            if isinstance(space, simulator.Room):
                free_m = np.where(offset_m > 0, self.size_m - array_m, array_m)
                offset_m /= max(1, (np.abs(offset_m) / free_m).max() / _FURTHEST)
            return array_m + offset_m

        energy = np.square(space.response(pickup, array_m, place_m(0), rng)).sum(axis=1).mean()
        dry = source.samples * (10 ** (source.gain_db / 20) / source.samples.std() / energy**0.5)
        wet = space.hear(dry, pickup, array_m, place_m if source.speed_deg_s else place_m(0), rng).T
        target = audio[int(source.onset_s * RATE_HZ) :][: len(wet)]
        target += wet[: len(target)]


def pickup_at(positions_m: Any) -> Pickup:
    return Pickup(Array(positions_m=np.asarray(positions_m, float).tolist()), RATE_HZ)


def diffuse_noise(positions_m: np.ndarray, samples: int, rng: np.random.Generator) -> np.ndarray:
    """Pink noise from all sides at unit RMS, with a little of each microphone's own."""
    noise = pickup_at(positions_m).diffuse(samples, rng, pink=True).T.astype(float, order="C")
    return noise / noise.std()


def render(
    positions_m: Any, sources: Sequence[Source], duration_s: float, room: Room, seed: int = 0
) -> np.ndarray:
    """(samples, microphones) at 16 kHz, with the peak at half of full scale."""
    pickup, rng = pickup_at(positions_m), np.random.default_rng(seed)
    audio = diffuse_noise(positions_m, int(duration_s * RATE_HZ), rng) * 10 ** (-room.snr_db / 20)
    for source in sources:
        room.add(audio, pickup, source, rng)
    return audio * 0.5 / np.abs(audio).max()
