"""The tagger's input: YAMNet's log-mel, of a window of audio scaled to a fixed level."""

import numpy as np

RATE_HZ = 16_000
WINDOW_SAMPLES = 15_600
FEATURES_SHAPE = (1, 96, 64)  # One plane, frames, bands.
_FRAME_SAMPLES, _HOP_SAMPLES, _FFT_SAMPLES = 400, 160, 512
_LOWEST_HZ, _HIGHEST_HZ = 125, 7500
_LOG_OFFSET = 0.001
_RMS = 0.06  # The network depends on level. This is usual in what it was trained on.


def _mel(frequency_hz: np.ndarray | float) -> np.ndarray:
    return np.log1p(np.divide(frequency_hz, 700))


def _mel_filters() -> np.ndarray:
    """(bins, bands) triangles."""
    centres, spacing = np.linspace(
        _mel(_LOWEST_HZ), _mel(_HIGHEST_HZ), FEATURES_SHAPE[2] + 2, retstep=True
    )
    bins = _mel(np.fft.rfftfreq(_FFT_SAMPLES, 1 / RATE_HZ))
    return np.maximum(0, 1 - np.abs(bins[:, None] - centres[1:-1]) / spacing).astype(np.float32)


_FILTERS = _mel_filters()
_HANN = np.hanning(_FRAME_SAMPLES + 1)[:-1].astype(np.float32)


def log_mel(window: np.ndarray) -> np.ndarray:
    """(WINDOW_SAMPLES,) of audio at any level to FEATURES_SHAPE."""
    window = window.astype(np.float32, copy=False)
    rms = float(np.sqrt(window @ window / WINDOW_SAMPLES))
    frames = np.lib.stride_tricks.sliding_window_view(window, _FRAME_SAMPLES)[::_HOP_SAMPLES]
    # "ortho" keeps numpy's transform in single precision.
    spectra = np.fft.rfft(frames * _HANN, _FFT_SAMPLES, norm="ortho")
    gain = _RMS * _FFT_SAMPLES**0.5 / rms if rms else 0.0
    return np.log(np.abs(spectra) @ _FILTERS * gain + _LOG_OFFSET, dtype=np.float32)[None]
