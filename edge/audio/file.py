"""An audio file, streamed in constant memory."""

import logging
import os
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import soundfile

from edge.audio.floats import Mender, check_scale, gain_to_fit
from edge.audio.header import check_header
from edge.audio.source import Chunk, Source
from firmware_config.array import MOST_CHANNELS
from firmware_config.errors import EdgeError

log = logging.getLogger(__name__)

_CHUNK_S, _MOST_CHUNK_VALUES = 3.072, 1 << 22
_NO_LENGTH = 2**63 - 1  # The frames of a FLAC file that was written to a pipe.
_FEWEST_STEPS = 128  # From the least 16-bit sample to the greatest: a peak of -54 dBFS.


class _OnePass(soundfile.SoundFile):
    def seekable(self) -> bool:
        """Or soundfile would seek after each read, which fails in a FLAC file of no length."""
        return False


class FileSource(Source):
    live = False

    def __init__(self, path: Path) -> None:
        self.name, self._is_plain_file = str(path), path.is_file()
        if not path.exists() or path.is_dir():
            raise EdgeError(f"{path}: no such file; name an audio file, or alsa:DEVICE for a card")
        try:
            # An MP3 may begin with padding, and libsndfile then knows it only by its name.
            by_name = path.suffix.lower() == ".mp3"
            descriptor = None if by_name else os.open(path, os.O_RDONLY)
            self._file = file = _OnePass(path if descriptor is None else descriptor)
        except OSError as error:
            raise EdgeError(f"{path}: {error.strerror}; check the file's permissions") from error
        except soundfile.LibsndfileError as error:
            if self._is_plain_file and not path.stat().st_size:
                raise EdgeError(f"{path}: is empty; record or copy it again") from error
            cause = error.error_string.rstrip(".")
            raise EdgeError(f"{path}: cannot be read ({cause}); save it as WAV or FLAC") from error
        self.rate_hz, self.channels = file.samplerate, file.channels
        with ExitStack() as on_error:
            on_error.callback(file.close)
            if self.channels > MOST_CHANNELS:
                raise EdgeError(
                    f"{path}: has {self.channels} channels, and the limit is {MOST_CHANNELS}; "
                    "save the microphones' channels alone"
                )
            if self._is_plain_file and descriptor is not None:
                check_header(file, descriptor, self.name)
            on_error.pop_all()
        if self._is_plain_file and file.frames != _NO_LENGTH:
            self.duration_s = file.frames / self.rate_hz

    def __iter__(self) -> Iterator[Chunk]:
        if self._file.subtype == "PCM_16":
            return map(Chunk, self._watched_integers())
        if self._file.subtype in ("FLOAT", "DOUBLE"):
            return map(Chunk, self._mended_floats())
        return map(Chunk, self._read("float32"))

    def close(self) -> None:
        self._file.close()

    def _watched_integers(self) -> Iterator[np.ndarray]:
        steps = 0
        for samples in self._read("int16"):
            if steps < _FEWEST_STEPS:
                steps = max(steps, np.ptp(samples.T.astype(np.int32, order="C"), axis=1).max())
            yield samples
        if 0 < steps < _FEWEST_STEPS:
            log.warning(
                "%s: so quiet that it spans only %d steps of its 16 bits, whose rounding can "
                "hide sounds and directions; raise the gain, or record in 24 bits",
                self.name,
                steps,
            )

    def _mended_floats(self) -> Iterator[np.ndarray]:
        """The gain must be one for the whole file, since a step in it would be heard."""
        gain, mender = 1.0, Mender(self.name)
        if self._is_plain_file:
            gain = gain_to_fit(self._read("float32"), self.name)
            self._file.seek(0)
        for samples in self._read("float32"):
            if not self._is_plain_file:
                check_scale(samples, self.name)
            yield mender.mend(samples if gain == 1 else samples * gain)

    def _read(self, dtype: str) -> Iterator[np.ndarray]:
        frames = min(round(_CHUNK_S * self.rate_hz), _MOST_CHUNK_VALUES // self.channels)
        frames_read = 0
        try:
            while len(samples := self._file.read(frames, dtype, always_2d=True)):
                frames_read += len(samples)
                yield samples
        except soundfile.LibsndfileError as error:
            raise EdgeError(
                f"{self.name}: damaged or cut off ({error.error_string.rstrip('.')}); copy it again"
            ) from error
        if not frames_read:
            raise EdgeError(f"{self.name}: holds no audio (0 frames); record it again")
