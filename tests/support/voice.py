"""A made-up talker, near enough to speech for a voice activity detector."""

import numpy as np
from scipy.signal import lfilter

_RATE_HZ = 16000
_VOWELS_HZ = [(730, 1090, 2440), (270, 2290, 3010), (530, 1840, 2480), (570, 840, 2410)]


def voice(duration_s, seed=0):
    """Syllables of a hiss and a gliding vowel, at unit RMS."""
    rng, syllables = np.random.default_rng(seed), []
    pitch_hz = rng.uniform(100, 200)
    while sum(map(len, syllables)) < duration_s * _RATE_HZ:
        count = rng.integers(2400, 4400)
        turns = np.cumsum(pitch_hz * np.linspace(*rng.uniform(0.8, 1.25, 2), count)) / _RATE_HZ
        vowel = 0.5 - turns % 1
        for hz in _VOWELS_HZ[rng.integers(len(_VOWELS_HZ))]:
            vowel = lfilter([1], [1, -1.96 * np.cos(2 * np.pi * hz / _RATE_HZ), 0.96], vowel)
        vowel = np.diff(vowel, prepend=0) * np.hanning(count) ** 0.5
        hiss = np.diff(rng.normal(0, 0.1, 801)) * np.hanning(800)
        syllables += [hiss, vowel / vowel.std()]
    samples = np.concatenate(syllables)[: int(duration_s * _RATE_HZ)]
    return samples / samples.std()
