"""Calibration recordings of known arrays in simulated rooms."""

from dataclasses import dataclass

import numpy as np
from scipy import fft

from edge.demo.sounds import RATE_HZ
from firmware_config.array import Array
from firmware_config.geometry import SPEED_OF_SOUND_M_S, unit_vector
from tools.scenes import diffuse_noise
from train.synth.pickup import Pickup
from train.synth.room import Room

_SLOT = 24000  # A burst and its pause.
_HZ = np.fft.rfftfreq(_SLOT, 1 / RATE_HZ)


@dataclass(frozen=True)
class Conditions:
    rt60_s: float = 0.4
    snr_db: float = 20.0  # Of the reverberant sound, against diffuse pink noise.
    distances_m: tuple[float, float] = (1.0, 2.0)
    claps: bool = False
    unmatched: bool = False  # Ripple in gain and phase, and scatter from things near the board.
    speed_of_sound_m_s: float = SPEED_OF_SOUND_M_S


def random_array(rng: np.random.Generator, count: int, aperture_m: float, rank: int) -> np.ndarray:
    """Scattered microphones that span `rank` dimensions, with a line along y."""
    while True:
        points = rng.uniform(-1, 1, (count, 3)) * [rank > 1, 1, rank > 2]
        points -= points.mean(axis=0)
        spacings = np.linalg.norm(points[:, None] - points, axis=-1)
        extents = np.linalg.svd(points, compute_uv=False)
        scale = aperture_m / spacings.max()
        if extents[rank - 1] > 0.35 * extents[0] and np.sort(spacings)[:, 1].min() * scale > 0.005:
            return points * scale


def protocol(
    rng: np.random.Generator,
    elevations_deg: tuple[float, float],
    others: int = 9,
    hand_deg: float = 0.0,
) -> np.ndarray:
    """Front, left and above, each `hand_deg` off, then other directions all round."""
    aside = np.cross(np.eye(3), rng.standard_normal((3, 3)))
    aside /= np.linalg.norm(aside, axis=1, keepdims=True)
    first = np.eye(3) * np.cos(np.radians(hand_deg)) + aside * np.sin(np.radians(hand_deg))
    azimuths = (np.arange(others) + rng.uniform(-1, 1, others)) * 360 / max(others, 1)
    heights = rng.permutation(others) + rng.random(others)
    return np.vstack(
        [first, unit_vector(azimuths, np.interp(heights, [0, others], elevations_deg))]
    )


def record(
    positions_m: np.ndarray, directions: np.ndarray, conditions: Conditions, seed: int = 0
) -> np.ndarray:
    """(samples, microphones) at 16 kHz: 2 s of quiet, then a burst from each direction."""
    rng = np.random.default_rng(seed)
    size = rng.uniform([5, 5, 2.7], [9, 7, 3.6])
    centre = np.append(size[:2] / 2 + rng.uniform(-0.4, 0.4, 2), rng.uniform(1.0, 1.5))
    room = Room(size, conditions.rt60_s)
    pickup = Pickup(Array(positions_m=positions_m.tolist()), RATE_HZ, conditions.speed_of_sound_m_s)
    microphones = np.ones((len(positions_m), len(_HZ)), np.complex64)
    if conditions.unmatched:
        microphones *= _ripple(rng, len(positions_m), 0.15) * rng.uniform(
            0.7, 1.4, (len(microphones), 1)
        )
    slots = [np.zeros((len(positions_m), 2 * RATE_HZ), np.float32)]
    colour = rng.uniform(0, 0.5)  # From white to pink.
    speaker = _HZ.clip(300) ** -colour * (_HZ / 200).clip(0, 1) ** 2
    fade_s = rng.choice([0.001, 0.01, 0.05])
    for direction in directions:
        offset = direction * rng.uniform(*conditions.distances_m)
        while not ((centre + offset > 0.2) & (centre + offset < size - 0.2)).all():
            offset *= 0.95
        wet = fft.rfft(room.response(pickup, centre, centre + offset, rng), _SLOT) * microphones
        if conditions.unmatched:
            wet *= _ripple(rng, len(positions_m), 0.15)
        wet *= (fft.rfft(_sound(rng, fade_s, conditions.claps), _SLOT) * speaker).astype(wet.dtype)
        slot = fft.irfft(wet)
        sounding = RATE_HZ // 10 if conditions.claps else RATE_HZ
        slots.append(slot / slot[:, :sounding].std() * 10 ** rng.uniform(-0.1, 0.1))
    audio = np.concatenate(slots, axis=1).T
    noise = diffuse_noise(positions_m, 4 * RATE_HZ, rng) * 10 ** (-conditions.snr_db / 20)
    audio += np.resize(noise.astype(np.float32), audio.shape)
    return audio * (0.5 / np.abs(audio).max())


def _sound(rng: np.random.Generator, fade_s: float, clap: bool) -> np.ndarray:
    time_s = np.arange(RATE_HZ) / RATE_HZ
    fades = (np.minimum(time_s, 1 - time_s) / fade_s).clip(0, 1)
    return rng.standard_normal(RATE_HZ) * (np.exp(-time_s / 0.005) if clap else fades)


def _ripple(rng: np.random.Generator, count: int, size: float) -> np.ndarray:
    """(count, bins) of smooth departures from 1, which grow with frequency."""
    echoes = np.exp(-2j * np.pi * np.outer(np.arange(8) / RATE_HZ, _HZ))
    return 1 + rng.normal(0, size / 2, (count, 8)) @ echoes * np.sqrt(_HZ / _HZ[-1])
