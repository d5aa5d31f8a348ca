"""A log-mel spectrogram of a stream of any length, in constant memory."""

import numpy as np

from edge.audio.source import Chunk
from edge.frontend.mel import DB_BITS, LogMel
from edge.frontend.stream import SpectrumStream
from edge.pipeline.listener import Listener

MOST_COLUMNS = 1024  # No more than the picture has pixels, or a click could fall between two.


class Spectrogram:
    """A column holds the loudest of its frames. When the columns run out, pairs are merged."""

    def __init__(self, listener: Listener) -> None:
        self.settings = settings = listener.bundle.manifest.front_end
        self._rate_hz = listener.sample_rate_hz
        self._stream = SpectrumStream(settings, listener.array, self._rate_hz, 1)
        self._log_mel = LogMel(settings, listener.array.microphones)
        self._columns_db = np.full((MOST_COLUMNS, settings.mel_bands), float(settings.floor_db))
        self._frames, self._frames_per_column = 0.0, 1

    def add(self, chunk: Chunk) -> None:
        self._frames += chunk.lost_before / self._rate_hz / self.settings.hop_s
        spectra = self._stream.process(chunk.samples) if len(chunk.samples) else None
        if spectra is None:
            return
        power = spectra.power.sum(axis=1, keepdims=True)
        frames_db = self._log_mel(power, spectra.exponent)[:, 0] / 2**DB_BITS
        frames = int(self._frames) + np.arange(len(frames_db))
        self._frames += len(frames)
        while frames[-1] >= MOST_COLUMNS * self._frames_per_column:
            merged = np.maximum(self._columns_db[::2], self._columns_db[1::2])
            self._columns_db = np.vstack([merged, np.full_like(merged, self.settings.floor_db)])
            self._frames_per_column *= 2
        np.maximum.at(self._columns_db, frames // self._frames_per_column, frames_db)

    @property
    def columns_db(self) -> np.ndarray:
        """(columns, bands), with at least one column."""
        return self._columns_db[: max(0, int(self._frames) - 1) // self._frames_per_column + 1]

    @property
    def duration_s(self) -> float:
        return len(self.columns_db) * self._frames_per_column * self.settings.hop_s
