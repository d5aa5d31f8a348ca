"""Continuous sound as an array would hear it, for counting false alarms and caught ones."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.signal import oaconvolve

from firmware_config.array import Array
from train.clips.rooms import random_array, random_placement
from train.sets.clip import Clip

_MICROPHONES = 4
_RMS = 0.002  # Of the ambience. It leaves room for an alarm's peaks.
_NOISE_DB, _ALARM_DB = (-28, -14), (4, 22)  # Against the ambience.
_FIRST_ALARM_S, _ALARM_EVERY_S, _LONGEST_ALARM_S = 5, 8, 4
_CLOSE_SHARE = 0.4  # So many alarms come from where the ambience does.


class Alarm(NamedTuple):
    label: str
    onset_s: float
    offset_s: float
    direction: np.ndarray
    is_close: bool


class Soundscape(NamedTuple):
    array: Array
    audio: np.ndarray  # (samples, microphones)
    alarms: list[Alarm]


def render_soundscape(
    ambience: np.ndarray,
    rate_hz: int,
    rng: Generator,
    rooms: Sequence[np.ndarray] = (),
    alarms: Sequence[tuple[str, Clip]] = (),
) -> Soundscape:
    """`ambience` plays in a random space, with as many of `alarms` over it as fit."""
    array = random_array(rng, _MICROPHONES)
    placement, length = random_placement(rng, rate_hz, rooms, array), len(ambience)

    def heard(sound: np.ndarray, place: int, level_db: float) -> np.ndarray:
        dry = sound.astype(np.float32)[None]
        gain = float(_RMS * 10 ** (level_db / 20) / (dry.std() + 1e-9))
        return oaconvolve(dry * gain, placement.responses[place], axes=1)

    audio, placed = heard(ambience, 0, 0)[:, :length], []
    noise = placement.pickup.diffuse(min(length, 10 * rate_hz), rng, pink=True)
    noise *= _RMS * 10 ** (rng.uniform(*_NOISE_DB) / 20) / noise.std()
    audio += np.pad(noise, ((0, 0), (0, length - noise.shape[1])), "wrap")
    onsets_s = np.arange(_FIRST_ALARM_S, length / rate_hz - _LONGEST_ALARM_S - 1, _ALARM_EVERY_S)
    for onset_s, (label, clip) in zip(onsets_s.tolist(), alarms, strict=False):
        sound = clip.samples[: min(clip.stops[-1] + rate_hz // 8, _LONGEST_ALARM_S * rate_hz)]
        place, start = int(rng.random() > _CLOSE_SHARE), round(onset_s * rate_hz)
        wet = heard(sound, place, rng.uniform(*_ALARM_DB))
        audio[:, start : start + wet.shape[1]] += wet
        offset_s = onset_s + len(sound) / rate_hz
        placed.append(Alarm(label, onset_s, offset_s, placement.directions[place], place == 0))
    return Soundscape(array, audio.T.clip(-1, 1), placed)
