"""Three devices 200 m apart, each a real pipeline that hears real sounds simulated outdoors."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from edge import Listener
from edge.events.message import Message
from firmware_config.array_file import load_array
from firmware_config.geometry import SPEED_OF_SOUND_M_S
from tests.support.site import PLACES_M
from train.sets.clip import Clip
from train.sets.folders import read_classes
from train.synth.pickup import Pickup
from train.synth.room import Outdoors

HEADINGS_DEG = {"gate": 20.0, "barn": 250.0, "mast": 135.0}
CLASSES = ("baby_cry", "chainsaw", "dog", "explosion", "gunshot", "rooster", "siren", "speech")
SLOT_S = 6.0  # For each sound, or pair of sounds, and the pause after it.
_RATE_HZ, _ARRAY = 16000, "respeaker-usb"
_LEAD_S, _LONGEST_S, _APART_S = 3.0, 2.5, 0.3
_ARRAY_HEIGHT_M, _SOURCE_HEIGHT_M = 3.0, 1.5
_NOISE_DB, _SNRS_AT_100_M_DB = -55, (15, 30)
_AIR_DB_PER_M_KHZ2 = 0.0015
_SPACE = Outdoors(scatter_db=-15, rt60_s=0.8)


class Sound(NamedTuple):
    east_m: float
    north_m: float
    time_s: float  # Since the scene began.


class Scene(NamedTuple):
    sounds: list[Sound]
    messages: list[Message]  # In the order in which they were decided.


def read_sounds(folder: Path) -> list[list[Clip]]:
    return [clips for name, clips in read_classes([folder], _RATE_HZ).items() if name in CLASSES]


def hear_scene(
    classes: Sequence[Sequence[Clip]], slots: int, at_once: int, start_utc_s: float, seed: int
) -> Scene:
    """Sounds come from anywhere in the triangle. Half of those at once are of one class."""
    rng, played = np.random.default_rng(seed), []
    for slot in range(slots):
        kinds = rng.permutation(len(classes))[:at_once]
        for kind in kinds if rng.random() < 0.5 else [kinds[0]] * at_once:
            samples = classes[kind][int(rng.integers(len(classes[kind])))].samples
            gain = 10 ** ((_NOISE_DB + rng.uniform(*_SNRS_AT_100_M_DB)) / 20)
            east_m, north_m = rng.dirichlet([1, 1, 1]) @ list(PLACES_M.values())
            sound = Sound(east_m, north_m, _LEAD_S + slot * SLOT_S + rng.uniform(0, _APART_S))
            played.append((sound, samples[: round(_LONGEST_S * _RATE_HZ)] * gain))
    array, messages = load_array(_ARRAY), []
    for name, heading_deg in HEADINGS_DEG.items():
        audio = _render(name, played, _LEAD_S + slots * SLOT_S, rng)
        stream = np.zeros((audio.shape[1], array.wanted_channels), np.float32)
        stream[:, array.channel_map] = audio.T.clip(-1, 1)
        with Listener(array, name=name, heading_deg=heading_deg) as listener:
            messages += listener.process(stream, start_utc_s + len(stream) / _RATE_HZ)
            messages += listener.flush()
    return Scene([sound for sound, _ in played], sorted(messages, key=lambda each: each["t"]))


def _render(
    device: str, played: list[tuple[Sound, np.ndarray]], length_s: float, rng: np.random.Generator
) -> np.ndarray:
    pickup = Pickup(load_array(_ARRAY), _RATE_HZ)
    audio = pickup.diffuse(round(length_s * _RATE_HZ), rng, pink=True)
    audio *= 10 ** (_NOISE_DB / 20) / audio.std()
    front = np.exp(1j * np.radians(90 - HEADINGS_DEG[device]))
    for sound, samples in played:
        offset_m = (complex(sound.east_m, sound.north_m) - complex(*PLACES_M[device])) / front
        array_m = np.array([0, 0, _ARRAY_HEIGHT_M])
        source_m = np.array([offset_m.real, offset_m.imag, _SOURCE_HEIGHT_M])
        distance_m = float(np.linalg.norm(source_m - array_m))
        khz = np.fft.rfftfreq(len(samples), 1000 / _RATE_HZ)
        loss = 100 / distance_m * 10 ** (-_AIR_DB_PER_M_KHZ2 * distance_m * khz**2 / 20)
        far = np.fft.irfft(np.fft.rfft(samples) * loss)
        heard = _SPACE.hear(far, pickup, array_m, source_m, rng)
        target = audio[:, round((sound.time_s + distance_m / SPEED_OF_SOUND_M_S) * _RATE_HZ) :]
        target[:, : heard.shape[1]] += heard[:, : target.shape[1]]
    return audio
