"""Strip the room from a burst, leaving the cross-spectra of the direct sound.

An echo repeats what the microphones have already heard, so it can be predicted from their past.
The direct sound cannot. So what multichannel linear prediction fails to foresee is direct sound
and noise, whatever the source played and however gently it started.
"""

import numpy as np
from scipy import fft
from scipy.ndimage import uniform_filter1d

from calibrate.bursts import RATE_HZ

FRAME = 128
HZ = np.fft.rfftfreq(FRAME, 1 / RATE_HZ)
_SMOOTHING_HZ = 250  # Narrower would also flatten the echoes that are to be predicted.


def whitened_spectrum(burst: np.ndarray) -> np.ndarray:
    """(channels, bins). A coloured source would be predictable too, so its colour is removed."""
    length = 2 * fft.next_fast_len(len(burst) // 2 + 512, real=True)
    spectrum = fft.rfft(burst.T.astype(np.float32), length)
    power = np.square(np.abs(spectrum)).mean(axis=0, dtype=float)
    power = uniform_filter1d(power, _SMOOTHING_HZ * length // RATE_HZ)
    return spectrum / np.sqrt(power + 1e-6 * power.mean()).astype(np.float32)


def direct_cross_spectra(
    spectrum: np.ndarray, delays: np.ndarray, horizon: int, coefficients: int
) -> np.ndarray:
    """(HZ, channels, channels) of what cannot be predicted `horizon` samples ahead.

    The channels are first advanced by `delays`, in samples, so that the horizon can be short.
    """
    channels, bins = spectrum.shape
    phase = np.outer(delays, np.linspace(0, np.pi, bins)).astype(np.float32)
    aligned = spectrum * (np.cos(phase) + 1j * np.sin(phase))
    order = max(horizon, coefficients // channels)
    lagged = np.empty((order + 1, channels, channels))
    for row in range(channels):
        correlation = fft.irfft(aligned[row] * aligned[row:].conj())
        lagged[:, row, row:] = correlation[:, : order + 1].T
        lagged[:, row:, row] = correlation[:, -np.arange(order + 1)].T
    lagged[0] += 1e-4 * np.eye(channels)
    predictor, surprise = _whittle(lagged)
    # The model's impulse response, as far as the horizon.
    response = np.zeros((horizon, channels, channels))
    response[0] = np.eye(channels)
    for lag in range(1, horizon):
        past = response[lag - 1 :: -1].reshape(-1, channels)
        response[lag] = -predictor[:, channels : (lag + 1) * channels] @ past
    transfer = np.fft.rfft(response, FRAME, axis=0)
    return transfer @ surprise @ transfer.conj().swapaxes(1, 2)


def _whittle(lagged: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Levinson's recursion for several channels: the error filter, and the error's covariance."""
    lags, n, _ = lagged.shape
    newest_first = lagged[::-1].reshape(-1, n)
    forward, backward = np.zeros((2, n, lags * n))
    forward[:, :n] = backward[:, -n:] = np.eye(n)
    errors = np.stack([lagged[0], lagged[0]])  # Backward, forward.
    for order in range(1, lags):
        width = (order + 1) * n
        ahead, behind = forward[:, :width], backward[:, -width:]
        missed = ahead @ newest_first[-width:]
        both = np.array([missed.T, missed])
        gains = np.linalg.solve(errors, both).swapaxes(1, 2)
        change = gains[0] @ behind
        behind -= gains[1] @ ahead
        ahead -= change
        errors -= (gains @ both)[::-1]
    return forward, errors[1]
