"""Windows of audio as the tagger hears them on a track: in a room, over a background, filtered."""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator
from scipy import fft

from edge.classify.tagger_features import RATE_HZ, WINDOW_SAMPLES
from edge.separate.separator import odds_against_echo, post_filter
from train.clips.augment import degrade, excerpt, replayed, smooth_curve
from train.sets.clip import Clip

# A class is taught only from this far into a sound. Before it, the head learns to wait.
LEAST_NAMED_S, LEAST_OTHER_S = 0.25, 0.05
_ECHO_SAMPLES = 8400  # What came this long before a window still rings in it.
_SIZE = 32_768  # Of the transforms: a window, the sound before it, and its echo.
_LONGEST_SAMPLES = 3 * RATE_HZ
_DIRECT = 48  # The samples of a room's response that are its direct sound.
_MADE_UP = 128  # Noises, and echoes.
_BACKGROUND_SHARE = 0.6
_FILTERED_SHARE = 0.85  # The rest are as from one microphone, or a track with no direction.
_SPEED = 0.12  # The most, as a natural logarithm. More varies pitch, and blurs similar classes.
_HELD_ENERGY = 0.25  # A window holds this much of what the best one does. Less admits mere tails.
_FRAME = 512
_SINE = np.sin(np.pi * np.arange(_FRAME) / _FRAME).astype(np.float32)
_NEW_TRACK_SHARE = 0.65  # The rest of the sounds come on a track that is already open.


class Surroundings:
    """Echoes and noises to hear a clip in. Without recordings, all of them are made up."""

    def __init__(self, backgrounds: Sequence[np.ndarray], rooms: Sequence[np.ndarray] = ()) -> None:
        rng, self._backgrounds = np.random.default_rng(0), backgrounds
        self._noises = [_noise(rng) for _ in range(_MADE_UP)]
        responses = [*rooms, *(_decaying_noise(rng) for _ in range(_MADE_UP))]
        echoes = [np.pad(each[_DIRECT:_ECHO_SAMPLES], (_DIRECT, 0)) for each in responses]
        self._echoes = [fft.rfft(each / np.linalg.norm(each), _SIZE) for each in echoes]

    def window(self, clip: Clip, rng: Generator, least_s: float, varied: bool = True) -> np.ndarray:
        """It ends at least `least_s` after the sound begins. `varied` is in speed and colour."""
        speed = np.exp(rng.uniform(-_SPEED, _SPEED)) if varied else 1.0
        dry = _part(excerpt(clip, rng, _LONGEST_SAMPLES), rng, speed, round(least_s * RATE_HZ))
        if varied:
            dry = replayed(degrade(dry, rng), speed, rng, RATE_HZ)
        echo = fft.irfft(fft.rfft(dry, _SIZE) * self._echoes[rng.integers(len(self._echoes))])
        direct, rest = dry[-WINDOW_SAMPLES:], echo[: len(dry)][-WINDOW_SAMPLES:]
        rest *= _gain(rng, -18, 4)
        level = _loud_level(direct + rest)
        rest += _piece(self._noises, rng) * level * _gain(rng, -40, -6)
        if self._backgrounds and rng.random() < _BACKGROUND_SHARE:
            rest += _piece(self._backgrounds, rng) * level * _gain(rng, -25, -3)
        is_filtered = rng.random() < _FILTERED_SHARE
        return _post_filtered(direct, rest, rng) if is_filtered else direct + rest


def sliding_windows(audio: np.ndarray, hop_samples: int) -> np.ndarray:
    """Every window, as it is, that holds at least a quarter of a window of the recording."""
    padded = np.pad(audio, WINDOW_SAMPLES * 3 // 4)
    return np.lib.stride_tricks.sliding_window_view(padded, WINDOW_SAMPLES)[::hop_samples]


def _part(sound: np.ndarray, rng: Generator, speed: float, least_samples: int) -> np.ndarray:
    """What a window and the time before it hold of the sound, before its speed is changed."""
    window, before = round(WINDOW_SAMPLES * speed), round(_ECHO_SAMPLES * speed)
    padded = np.pad(sound, (before + window, window))
    energy = np.cumsum(np.square(padded))
    # A window ends before a tenth of it has passed the onset, or holds a good part of the rest.
    last = max(len(sound) + window // 2, window * 9 // 10)
    ends = before + window + np.arange(least_samples, last - 1, 160)
    held = energy[ends] - energy[ends - window]
    end = rng.choice(ends[held >= _HELD_ENERGY * held.max()])
    return padded[end - window - before : end]


def _gain(rng: Generator, low_db: float, high_db: float) -> float:
    return 10 ** (rng.uniform(low_db, high_db) / 20)


def _loud_level(window: np.ndarray) -> float:
    """The RMS of its loudest fifth."""
    return float(np.sqrt(np.square(window).reshape(5, -1).mean(axis=1).max())) + 1e-9


def _piece(recordings: Sequence[np.ndarray], rng: Generator) -> np.ndarray:
    recording = recordings[int(rng.integers(len(recordings)))]
    start = rng.integers(max(1, len(recording) - WINDOW_SAMPLES))
    piece = np.resize(recording[start:][:WINDOW_SAMPLES], WINDOW_SAMPLES)
    return piece / _loud_level(piece)


def _noise(rng: Generator) -> np.ndarray:
    colour = smooth_curve(rng, fft.rfftfreq(_SIZE, 1 / RATE_HZ), 3, rng.uniform(-5, -1))
    return fft.irfft(fft.rfft(rng.standard_normal(_SIZE, np.float32)) * colour)


def _decaying_noise(rng: Generator) -> np.ndarray:
    time_s, rt60_s = np.arange(_ECHO_SAMPLES, dtype=np.float32) / RATE_HZ, rng.uniform(0.1, 0.9)
    return rng.standard_normal(_ECHO_SAMPLES, np.float32) * 10 ** (-3 * time_s / rt60_s)


def _post_filtered(direct: np.ndarray, rest: np.ndarray, rng: Generator) -> np.ndarray:
    """The separator's mask lets noise through at random, but only from the track's onset on.

    Neighbouring bins of the `rest` stand for what the array hears of it from other directions.
    """
    hop = _FRAME // 2
    padded = np.pad([direct, rest], ((0, 0), (hop, _FRAME))).astype(np.float32)
    own, other = fft.rfft(
        np.lib.stride_tricks.sliding_window_view(padded, _FRAME, 1)[:, ::hop] * _SINE
    )
    power, spread = np.square(np.abs(own + other)) + 1e-20, np.square(np.abs(other))
    elsewhere = sum(np.roll(spread, bins, 1) for bins in (2, -2, 4, -4)[: rng.integers(2, 5)])
    odds = odds_against_echo(power / (power + elsewhere))
    if rng.random() < _NEW_TRACK_SHARE:
        level = np.linalg.norm(own, axis=1)
        odds[: np.argmax(level > level.max() / 30)] = 0
    frames = fft.irfft((own + other) * post_filter(odds / (1 + odds))) * _SINE
    return (frames[1:, :hop] + frames[:-1, hop:]).ravel()[:WINDOW_SAMPLES]
