"""Where samples and frames lie in the stream's time, and in UTC."""

import time

from edge.frontend.settings import FrontEndSettings


class StreamClock:
    """Times are seconds of stream, gaps included. Frames count from the last gap."""

    def __init__(self, rate_hz: int, settings: FrontEndSettings, first_centre_s: float) -> None:
        self._rate_hz, self._hop_s, self._first_centre_s = rate_hz, settings.hop_s, first_centre_s
        self._first_start_s = first_centre_s - settings.fft_samples / settings.sample_rate_hz / 2
        self.reset()

    def reset(self) -> None:
        self._samples, self._gap_end_s, self.start_utc_s = 0, 0.0, 0.0

    @property
    def read_s(self) -> float:
        return self._samples / self._rate_hz

    def read(self, samples: int, end_utc_s: float | None) -> None:
        self._samples += samples
        if end_utc_s is not None:
            self.start_utc_s = end_utc_s - self._samples / self._rate_hz
        elif not self.start_utc_s:
            self.start_utc_s = time.time()

    def gap(self, samples: int) -> None:
        self._samples += samples
        self._gap_end_s = self.read_s

    def complete_s(self, frames: int) -> float:
        """When so many frames could first be computed."""
        return self._gap_end_s + frames * self._hop_s

    def centre_s(self, frame: float) -> float:
        return self._gap_end_s + max(0, self._first_centre_s + frame * self._hop_s)

    def start_s(self, frame: int) -> float:
        return self._gap_end_s + self._first_start_s + frame * self._hop_s
