"""Time log-mel + GCC-PHAT against the usual librosa recipe, on one thread, in 100 ms blocks."""

import time
from collections.abc import Callable
from itertools import combinations

import librosa
import numpy as np
from threadpoolctl import threadpool_limits

from edge.commands.command_line import print_result, run_command
from edge.frontend.fixed import to_q23
from edge.frontend.gcc import GccPhat, cross_spectra, phasors
from edge.frontend.mel import LogMel
from edge.frontend.settings import FrontEndSettings
from edge.frontend.stft import Stft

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


def front_end_speed(seconds: int = 20, rounds: int = 7) -> None:
    """The median of several rounds, taken in turn."""
    audio = np.random.default_rng(0).normal(0, 0.1, (_CHANNELS, seconds * _RATE_HZ))
    blocks = np.split(audio.astype(np.float32), seconds * 10, axis=1)
    times_ms, last = np.zeros((rounds, 2)), []
    with threadpool_limits(1):
        for turn, which in np.ndindex(times_ms.shape):
            features, start = (fixed_point, with_librosa)[which](), time.process_time()
            for block in blocks:
                result = features(block)
            times_ms[turn, which] = (time.process_time() - start) * 1000 / seconds
            last.append(result)
    ours, theirs = np.median(times_ms, axis=0).tolist()
    log_mel, gcc = (float(np.abs(a - b).max()) for a, b in zip(*last[-2:], strict=True))
    print_result(
        {
            "ms_per_audio_s": {"fixed_point": round(ours, 2), "librosa": round(theirs, 2)},
            "speed_up": round(theirs / ours, 2),
            "largest_difference": {"log_mel_db": round(log_mel, 4), "gcc_phat": round(gcc, 4)},
        }
    )


if __name__ == "__main__":
    run_command(front_end_speed)
