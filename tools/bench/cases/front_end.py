"""Time log-mel + GCC-PHAT against the usual librosa recipe, on one thread, in 100 ms blocks."""

from collections import deque
from collections.abc import Callable
from itertools import combinations

import librosa
import numpy as np

from edge.frontend.fixed import to_q23
from edge.frontend.gcc import GccPhat, cross_spectra, phasors
from edge.frontend.mel import LogMel
from edge.frontend.settings import FrontEndSettings
from edge.frontend.stft import Stft
from tools.bench import Result
from tools.bench.timing import cpu_ms_per_audio_s

_RATE_HZ, _FFT, _HOP, _BANDS, _CHANNELS = 32000, 1024, 320, 96, 4
Features = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]


def fixed_point() -> Features:
    settings = FrontEndSettings(
        sample_rate_hz=_RATE_HZ, fft_samples=_FFT, hop_samples=_HOP, mel_bands=_BANDS, floor_db=-100
    )
    stft, log_mel, gcc = Stft(settings, _CHANNELS), LogMel(settings), GccPhat(settings, _BANDS)

    def features(block: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        spectra = stft.process(to_q23(block))
        assert spectra
        decibels = log_mel(spectra.power, spectra.exponent)
        return decibels * 2.0**-16, gcc(cross_spectra(phasors(spectra))) * 2.0**-23

    return features


def with_librosa() -> Features:
    """One STFT a channel, shared by both features, in float32 and with the filters made once."""
    filters = librosa.filters.mel(sr=_RATE_HZ, n_fft=_FFT, n_mels=_BANDS, fmin=50)
    rest = np.zeros((_CHANNELS, 0), np.float32)

    def features(block: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        nonlocal rest
        audio = np.hstack([rest, block])
        spectra = [librosa.stft(y, n_fft=_FFT, hop_length=_HOP, center=False) for y in audio]
        rest = audio[:, spectra[0].shape[1] * _HOP :]
        decibels = [librosa.power_to_db(filters @ np.abs(x) ** 2, top_db=None) for x in spectra]
        correlations = []
        for earlier, later in combinations(spectra, 2):
            lags = np.fft.irfft(np.exp(1j * np.angle(later * earlier.conj())), axis=0)
            correlations.append(np.vstack([lags[-_BANDS // 2 :], lags[: _BANDS // 2]]))
        return np.transpose(decibels, (2, 0, 1)), np.transpose(correlations, (2, 0, 1))

    return features


def run(seconds: int = 20, rounds: int = 7) -> Result:
    """The median of several rounds, taken in turn."""
    audio = np.random.default_rng(0).normal(0, 0.1, (_CHANNELS, seconds * _RATE_HZ))
    blocks = np.split(audio.astype(np.float32), seconds * 10, axis=1)
    ours, theirs = fixed_point(), with_librosa()
    contenders = {
        "fixed_point": lambda: deque(map(ours, blocks), maxlen=0),
        "librosa": lambda: deque(map(theirs, blocks), maxlen=0),
    }
    cost_ms = cpu_ms_per_audio_s(contenders, seconds, rounds)
    pairs = zip(ours(blocks[0]), theirs(blocks[0]), strict=True)
    log_mel, gcc = (round(float(np.abs(a - b).max()), 4) for a, b in pairs)
    return {
        "ms_per_audio_s": cost_ms,
        "speed_up": round(cost_ms["librosa"] / cost_ms["fixed_point"], 2),
        "largest_difference": {"log_mel_db": log_mel, "gcc_phat": gcc},
    }
