"""The scene of the hub's demo: synthetic sounds in the open, among three devices."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from edge.demo import sounds
from edge.demo.sounds import RATE_HZ
from firmware_config.array import Array
from firmware_config.geometry import SPEED_OF_SOUND_M_S

ARRAY = "respeaker-usb"
ORIGIN = 60.0, 10.0  # Latitude and longitude. Places are in metres east and north of it.
SITE_S = 32
_OVERSAMPLING = 8  # So that a straight line between samples gives a true delay.
_NOISE_DB, _LEVEL_AT_100_M_DB = -58, -32


class SiteDevice(NamedTuple):
    name: str
    place_m: tuple[float, float]
    heading_deg: float


class SiteSource(NamedTuple):
    label: str
    make: Callable[[np.random.Generator], np.ndarray]
    onset_s: float
    start_m: tuple[float, float]
    length_s: float = 2.0  # At most.
    velocity_m_s: tuple[float, float] = (0.0, 0.0)

    def place_m(self, time_s: Any) -> tuple[Any, Any]:
        (east_m, north_m), (east_m_s, north_m_s) = self.start_m, self.velocity_m_s
        since_s = time_s - self.onset_s
        return east_m + east_m_s * since_s, north_m + north_m_s * since_s

    def sounds_at(self, time_s: float) -> bool:
        return -1 < time_s - self.onset_s < self.length_s + 1


DEVICES = (
    SiteDevice("gate", (0, 0), 20),
    SiteDevice("barn", (200, 0), 290),
    SiteDevice("mast", (100, 173), 180),
)
SOURCES = (
    SiteSource("knock", sounds.knock, 2, (70, 40)),
    SiteSource("phone", sounds.phone, 6, (135, 70)),
    SiteSource("siren", partial(sounds.siren, duration_s=10), 11, (30, 110), 10, (12, -3)),
    SiteSource("phone", sounds.phone, 25, (145, 15)),
    SiteSource("siren", partial(sounds.siren, duration_s=2), 25, (80, 135)),
)


def render_device(device: SiteDevice, array: Array) -> np.ndarray:
    """Float (samples, the stream's channels) at 16 kHz."""
    shape, noise = (SITE_S * RATE_HZ, array.wanted_channels), 10 ** (_NOISE_DB / 20)
    audio = np.random.default_rng(DEVICES.index(device)).standard_normal(shape, np.float32) * noise
    front = np.exp(1j * np.radians(90 - device.heading_deg))
    microphones_m = [
        complex(*device.place_m) + complex(x, y) * front for x, y, _ in array.positions_m
    ]
    for number, source in enumerate(SOURCES):
        dry = source.make(np.random.default_rng(number))
        dry = np.fft.irfft(np.fft.rfft(dry), len(dry) * _OVERSAMPLING)
        dry *= 100 * 10 ** (_LEVEL_AT_100_M_DB / 20) / dry.std()
        emitted_s = source.onset_s + np.arange(len(dry)) / (RATE_HZ * _OVERSAMPLING)
        east_m, north_m = source.place_m(emitted_s)
        for channel, microphone_m in zip(array.channel_map, microphones_m, strict=True):
            distance_m = np.hypot(east_m - microphone_m.real, north_m - microphone_m.imag)
            arrived = (emitted_s + distance_m / SPEED_OF_SOUND_M_S) * RATE_HZ
            samples = np.arange(int(arrived[0]), int(arrived[-1]))
            audio[samples, channel] += np.interp(samples, arrived, dry / distance_m)
    return audio
