"""A shoebox room: image sources for the early echoes, and a diffuse tail for the rest."""

from dataclasses import dataclass

import numpy as np
import pyroomacoustics

from firmware_config.geometry import SPEED_OF_SOUND_M_S
from train.synth.pickup import RATE_HZ, Pickup

_SMALLEST_M, _LARGEST_M = (5.5, 5.5, 3.2), (14.0, 10.0, 4.5)
_RT60_RANGE_S = (0.3, 0.7)
_CLEARANCE_M = np.array([2.2, 2.2, 1.45])  # Room for a source 2 m away and 40 degrees up or down.
_EARLY_S, _EARLY_ORDER = 0.05, 7


@dataclass(frozen=True)
class Room:
    size_m: np.ndarray
    rt60_s: float

    @staticmethod
    def draw(rng: np.random.Generator) -> "Room":
        return Room(rng.uniform(_SMALLEST_M, _LARGEST_M), rng.uniform(*_RT60_RANGE_S))

    def draw_place(self, rng: np.random.Generator) -> np.ndarray:
        return rng.uniform(_CLEARANCE_M, self.size_m - _CLEARANCE_M)

    def response(
        self, pickup: Pickup, array_m: np.ndarray, source_m: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """(channels, taps), with the direct sound at unit gain and at `pickup.lead_taps`."""
        absorption, _ = pyroomacoustics.inverse_sabine(self.rt60_s, self.size_m)
        material = pyroomacoustics.Material(absorption)
        room = pyroomacoustics.ShoeBox(self.size_m, materials=material, max_order=_EARLY_ORDER)
        room.add_source(source_m).add_microphone(array_m).image_source_model()
        offsets_m = room.sources[0].images.T - array_m
        distances_m = np.linalg.norm(offsets_m, axis=1)
        direct_m = distances_m.min()
        delays_s = (distances_m - direct_m) / SPEED_OF_SOUND_M_S
        early = delays_s < _EARLY_S
        gains = (room.sources[0].damping[0] * direct_m / distances_m)[early]
        filters = pickup.filters(offsets_m[early] / distances_m[early, None]) * gains[:, None]

        time_s = (np.arange(round(self.rt60_s * RATE_HZ)) - pickup.lead_taps) / RATE_HZ
        # Images fill space at one to each room's volume, which sets the tail's level.
        power = 4 * np.pi * SPEED_OF_SOUND_M_S * direct_m**2 / self.size_m.prod() / RATE_HZ
        decay = 10 ** (-3 * (time_s + direct_m / SPEED_OF_SOUND_M_S) / self.rt60_s)
        response = pickup.diffuse(len(time_s), rng) * (power**0.5 * decay * (time_s >= _EARLY_S))
        starts = np.rint(delays_s[early] * RATE_HZ).astype(int)
        for start, taps in zip(starts, filters.swapaxes(0, 1), strict=True):
            response[:, start : start + taps.shape[1]] += taps
        return response.astype(np.float32)
