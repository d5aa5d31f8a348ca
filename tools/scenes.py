"""Simulated rooms with known answers, for tests and benchmarks."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyroomacoustics
from scipy.signal import fftconvolve

from edge.demo.sounds import RATE_HZ
from firmware_config.geometry import SPEED_OF_SOUND_M_S, unit_vector

_PATH_STEP_S = 0.1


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
    """An RT60 of 0 is a room with no echo. The SNR is against a source of gain 0 dB."""

    rt60_s: float = 0.3
    snr_db: float = 25.0
    size_m: np.ndarray = field(default_factory=lambda: np.array([7.0, 6.0, 3.2]))
    array_height_m: float = 1.35

    def response(self, positions_m: np.ndarray, source_m: np.ndarray) -> np.ndarray:
        """(taps, microphones) of unit energy, from just before the direct sound."""
        absorption, order = 1.0, 0
        if self.rt60_s:
            absorption, order = pyroomacoustics.inverse_sabine(self.rt60_s, self.size_m)
        room = pyroomacoustics.ShoeBox(
            self.size_m,
            fs=RATE_HZ,
            materials=pyroomacoustics.Material(absorption),
            max_order=min(order, 30),
        )
        centre = np.array([0.47 * self.size_m[0], 0.52 * self.size_m[1], self.array_height_m])
        while not ((centre + source_m > 0.1) & (centre + source_m < self.size_m - 0.1)).all():
            source_m = source_m * 0.9
        room.add_source(centre + source_m).add_microphone_array((centre + positions_m).T)
        room.compute_rir()
        start = int(np.linalg.norm(source_m) / SPEED_OF_SOUND_M_S * RATE_HZ)
        taps = max(len(each[0]) for each in room.rir)
        response = np.stack([np.pad(e[0], (0, taps - len(e[0])))[start:] for e in room.rir], axis=1)
        return response / np.sqrt(np.square(response).sum(axis=0).mean())


def diffuse_noise(positions_m: np.ndarray, samples: int, rng: np.random.Generator) -> np.ndarray:
    """Pink noise from all sides at unit RMS, with a little of each microphone's own."""
    hz = np.fft.rfftfreq(samples, 1 / RATE_HZ)
    spacings = np.linalg.norm(positions_m[:, None] - positions_m, axis=-1)
    spectrum = rng.standard_normal((len(hz), 2 * len(spacings))).view(complex)
    for band in np.array_split(np.arange(len(hz)), min(400, len(hz))):
        coherence = np.sinc(2 * hz[band].mean() * spacings / SPEED_OF_SOUND_M_S)
        spectrum[band] = (
            spectrum[band] @ np.linalg.cholesky(coherence + np.eye(len(spacings)) / 100).T
        )
    noise = np.fft.irfft(spectrum / np.sqrt(hz.clip(100))[:, None], samples, axis=0)
    return noise / noise.std()


def render(
    positions_m: Any, sources: Sequence[Source], duration_s: float, room: Room, seed: int = 0
) -> np.ndarray:
    """(samples, microphones) at 16 kHz, with the peak at half of full scale."""
    positions = np.array(positions_m, float)
    audio = diffuse_noise(positions, int(duration_s * RATE_HZ), np.random.default_rng(seed))
    audio *= 10 ** (-room.snr_db / 20)
    for source in sources:
        dry = source.samples / source.samples.std() * 10 ** (source.gain_db / 20)
        for start, piece in _pieces(dry, moving=bool(source.speed_deg_s)):
            middle_s = (start + len(piece) / 2) / RATE_HZ
            azimuth = source.azimuth_deg + source.speed_deg_s * middle_s
            place = source.distance_m * unit_vector(azimuth, source.elevation_deg)
            wet = fftconvolve(piece[:, None], room.response(positions, place), axes=0)
            target = audio[int(source.onset_s * RATE_HZ) + start :][: len(wet)]
            target += wet[: len(target)]
    return audio * 0.5 / np.abs(audio).max()


def _pieces(dry: np.ndarray, moving: bool) -> list[tuple[int, np.ndarray]]:
    """A moving source is cross-faded between places along its path."""
    if not moving:
        return [(0, dry)]
    step = int(_PATH_STEP_S * RATE_HZ)
    fade = np.bartlett(2 * step + 1)[:-1]
    pieces = [(0, dry[:step] * fade[step:][: len(dry)])]
    for start in range(0, len(dry), step):
        piece = dry[start : start + 2 * step]
        pieces.append((start, piece * fade[: len(piece)]))
    return pieces
