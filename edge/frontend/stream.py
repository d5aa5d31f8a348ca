"""From a raw stream to its microphones' spectra: channel map, gains, resampler, STFT."""

from math import ceil

import numpy as np

from edge.frontend.fixed import quantise, round_and_saturate, to_q23
from edge.frontend.resample import Resampler
from edge.frontend.settings import FrontEndSettings
from edge.frontend.stft import Spectra, Stft
from firmware_config.array import Array

GAIN_BITS = 14


class SpectrumStream:
    """The stream is led in with copies of its first sample, so that a batch of frames is complete
    as soon as the same number of hops has been read, and a DC offset makes no click.
    """

    def __init__(
        self, settings: FrontEndSettings, array: Array, rate_hz: int, batch_frames: int
    ) -> None:
        first, last = min(array.channel_map), max(array.channel_map)
        self._channels, self._has_gains = slice(first, last + 1), bool(array.gains)
        gains = quantise(np.array(array.gains or 1.0), GAIN_BITS) * 2.0**-GAIN_BITS
        # One exact product picks the microphones, applies their gains and de-interleaves them.
        self._mix = np.eye(last + 1)[list(array.channel_map), first:] * gains.reshape(-1, 1)
        self._resampler, lag_s = None, 0.0
        if rate_hz != settings.sample_rate_hz:
            self._resampler = Resampler(rate_hz, settings.sample_rate_hz, array.microphones)
            lag_s = self._resampler.lag_samples / rate_hz
        self._stft = Stft(settings, array.microphones, batch_frames)
        overlap_s = (settings.fft_samples - settings.hop_samples) / settings.sample_rate_hz
        self._lead_samples = ceil(round((overlap_s + lag_s) * rate_hz, 6))
        # Where the first frame's centre lies, in seconds of stream.
        self.first_centre_s = (
            settings.fft_samples / settings.sample_rate_hz / 2 - self._lead_samples / rate_hz
        )
        # How long after a frame's centre it can be computed.
        self.delay_s = settings.fft_samples / settings.sample_rate_hz / 2 + lag_s
        self._started = False

    def reset(self) -> None:
        self._started = False
        self._stft.reset()
        if self._resampler:
            self._resampler.reset()

    @property
    def missing_samples(self) -> int:
        """Until the next batch is complete. Ask once the stream has started."""
        missing = self._stft.missing_samples
        return self._resampler.missing_samples(missing) if self._resampler else missing

    def process(self, samples: np.ndarray) -> Spectra | None:
        """At least one sample of (samples, stream channels), to the frames that it completes."""
        return self._stft.process(self._audio(samples))

    def _audio(self, samples: np.ndarray) -> np.ndarray:
        audio = self._mix.dot(to_q23(samples[:, self._channels]).T)
        if self._has_gains:
            round_and_saturate(audio)
        if not self._started:
            audio, self._started = np.pad(audio, ((0, 0), (self._lead_samples, 0)), "edge"), True
        return self._resampler.process(audio) if self._resampler else audio
