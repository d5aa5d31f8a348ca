"""The demo's scene: synthetic sounds as plane waves, with echoes and noise."""

import math
from collections.abc import Callable, Iterator
from itertools import cycle, islice
from typing import NamedTuple

import numpy as np

from edge.audio.source import Chunk, Source
from edge.demo import sounds
from edge.demo.sounds import RATE_HZ
from edge.inference.manifest import UNKNOWN
from firmware_config.array import Array
from firmware_config.errors import EdgeError
from firmware_config.geometry import Geometry, unit_vector

DEMO_ARRAY = "tau-mic"
SCENE_S = 16
_ECHOES = 40
_NOISE_DB = -30


class Truth(NamedTuple):
    label: str
    make: Callable[[np.random.Generator], np.ndarray]
    onset_s: float
    azimuth_deg: float
    elevation_deg: float


TRUTH = (
    Truth("knock", sounds.knock, 1.0, 40, 0),
    Truth("phone", sounds.phone, 3.5, -120, -15),
    Truth(UNKNOWN, sounds.hiss, 6.5, 170, 35),
    Truth("siren", sounds.siren, 9.5, -45, 10),
    Truth("phone", sounds.phone, 10.5, 95, 20),
)


def render_scene(array: Array) -> np.ndarray:
    """Float (samples, microphones) at 16 kHz."""
    rng, geometry = np.random.default_rng(2027), Geometry(array)
    audio = rng.standard_normal((SCENE_S * RATE_HZ, len(geometry.positions_m)))
    audio *= 10 ** (_NOISE_DB / 20)
    for truth in TRUTH:
        dry, response = truth.make(rng), _response(geometry, truth, rng)
        size = 1 << (len(dry) + len(response)).bit_length()
        spectrum = np.fft.rfft(dry / dry.std(), size)[:, None] * np.fft.rfft(response, size, axis=0)
        target = audio[int(truth.onset_s * RATE_HZ) :][:size]
        target += np.fft.irfft(spectrum, axis=0)[: len(target)]
    return audio * 0.5 / np.abs(audio).max()


def _response(geometry: Geometry, truth: Truth, rng: np.random.Generator) -> np.ndarray:
    directions = unit_vector(rng.uniform(-180, 180, _ECHOES + 1), rng.uniform(-60, 60, _ECHOES + 1))
    delays_s = rng.uniform(0.006, 0.12, _ECHOES + 1)
    gains = 0.25 * np.exp(-delays_s / 0.045) * rng.choice([-1, 1], _ECHOES + 1)
    directions[0], delays_s[0], gains[0] = (
        unit_vector(truth.azimuth_deg, truth.elevation_deg),
        1e-3,
        1,
    )
    arrival_s = delays_s[:, None] + geometry.arrival_s(directions)
    hz = np.fft.rfftfreq(2048, 1 / RATE_HZ)
    return np.fft.irfft(gains @ np.exp(-2j * np.pi * hz[:, None, None] * arrival_s), axis=0)


class DemoSource(Source):
    name, rate_hz, live = "demo", RATE_HZ, False

    def __init__(self, array: Array, duration_s: float) -> None:
        if array.ambisonics:
            raise EdgeError(f"the demo has no {array.ambisonics} form; name a SOURCE")
        self.channels, self._seconds = array.wanted_channels, math.ceil(duration_s)
        self._audio = np.zeros((SCENE_S * RATE_HZ, self.channels), np.int16)
        self._audio[:, array.channel_map] = render_scene(array) * np.sign(array.gains or 1) * 32767

    def __iter__(self) -> Iterator[Chunk]:
        return map(Chunk, islice(cycle(np.split(self._audio, SCENE_S)), self._seconds))

    def close(self) -> None:
        self._audio = self._audio[:0]
