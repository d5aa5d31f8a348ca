"""The test sound, to play from a phone."""

import io
from pathlib import Path

import numpy as np
import soundfile

from firmware_config.atomic import write_atomically
from firmware_config.errors import EdgeError

BURSTS = 15
_RATE_HZ = 44100
_BURST_S, _PAUSE_S, _FADE_S = 1, 5, 0.005
_BAND_HZ = 300, 8000  # A phone's speaker gives nothing lower, and nothing higher is used.


def write_phone_sound(path: Path) -> float:
    """Each burst comes after a pause in which to walk on. Returns the length in seconds."""
    if path.suffix.lower() != ".wav":
        raise EdgeError(f"{path}: the test sound is a WAV file; end its name in .wav")
    length = _BURST_S * _RATE_HZ
    hz, time_s = np.fft.rfftfreq(length, 1 / _RATE_HZ), np.arange(length) / _RATE_HZ
    phases = np.exp(2j * np.pi * np.random.default_rng(0).random((BURSTS, len(hz))))
    bursts = np.fft.irfft(phases * ((hz >= _BAND_HZ[0]) & (hz <= _BAND_HZ[1])))
    bursts *= (np.minimum(time_s, _BURST_S - time_s) / _FADE_S).clip(0, 1)
    sound = np.pad(0.9 * bursts / np.abs(bursts).max(), ((0, 0), (_PAUSE_S * _RATE_HZ, 0))).ravel()
    content = io.BytesIO()
    soundfile.write(content, sound, _RATE_HZ, "PCM_16", format="WAV")
    write_atomically(path, content.getvalue())
    return len(sound) / _RATE_HZ
