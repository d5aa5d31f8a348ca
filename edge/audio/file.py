"""An audio file, streamed in constant memory."""

import logging
import os
import re
from collections.abc import Iterator
from pathlib import Path

import soundfile

from edge.audio.source import Chunk, Source
from firmware_config.errors import EdgeError

log = logging.getLogger(__name__)

_CHUNK_S = 3.072
_HEADER_BYTES = 4096  # A file with no frames that is larger than this must hold audio.


class FileSource(Source):
    live = False

    def __init__(self, path: Path) -> None:
        self.name = str(path)
        if not path.exists() or path.is_dir():
            raise EdgeError(f"{path}: no such file; name an audio file, or alsa:DEVICE for a card")
        try:
            self._file = soundfile.SoundFile(os.fsencode(path))
        except (soundfile.LibsndfileError, TypeError) as error:
            cause = getattr(error, "error_string", "it has no header").rstrip(".")
            raise EdgeError(f"{path}: cannot be read ({cause}); save it as WAV or FLAC") from error
        if not self._file.frames:
            self._file.close()
            if path.stat().st_size > _HEADER_BYTES:
                raise EdgeError(
                    f"{path}: its header says 0 frames, as when a recorder dies before closing "
                    "the file; repair it with: sox --ignore-length BROKEN.wav FIXED.wav"
                )
            raise EdgeError(f"{path}: holds no audio (0 frames); record it again")
        if re.search(r"^data : \d+ \(should be", self._file.extra_info, re.MULTILINE):
            log.warning("%s: shorter than its header says; reading what is there", path)
        self.rate_hz, self.channels = self._file.samplerate, self._file.channels
        self.duration_s = self._file.frames / self.rate_hz
        self._chunk_samples = round(_CHUNK_S * self.rate_hz)
        self._dtype = "int16" if self._file.subtype == "PCM_16" else "float32"

    def __iter__(self) -> Iterator[Chunk]:
        try:
            while len(samples := self._file.read(self._chunk_samples, self._dtype, True)):
                yield Chunk(samples)
        except soundfile.LibsndfileError as error:
            raise EdgeError(
                f"{self.name}: damaged or cut off ({error.error_string.rstrip('.')}); copy it again"
            ) from error

    def close(self) -> None:
        self._file.close()
