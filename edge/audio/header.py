"""Hold an audio file's header against its size, since a recorder that dies leaves it untrue."""

import logging
import os
import re

import soundfile

from firmware_config.errors import EdgeError

log = logging.getLogger(__name__)

_SAMPLE_BYTES = {"PCM_U8": 1, "PCM_16": 2, "PCM_24": 3, "PCM_32": 4, "FLOAT": 4, "DOUBLE": 8}
_SLACK_BYTES = 4096  # Less than this, outside the audio, may be anything.
# libsndfile's log is the only place where it tells that it mended a size.
_MENDED_SIZE = re.compile(r"^ *(?:data|riff size|riff|form|data size) *: (\d+) \(should be (\d+)")
_REPAIR = "repair it with: sox --ignore-length BROKEN.wav -b 24 FIXED.w64"


def check_header(file: soundfile.SoundFile, descriptor: int, name: str) -> None:
    """For a plain file that has just been opened, so that `descriptor` is at its first sample."""
    size, start = os.fstat(descriptor).st_size, os.lseek(descriptor, 0, os.SEEK_CUR)
    if not file.frames:
        if size - start > _SLACK_BYTES:
            raise EdgeError(
                f"{name}: its header says 0 frames, as when a recorder dies before closing the "
                f"file; {_REPAIR}"
            )
        raise EdgeError(f"{name}: holds no audio (0 frames); record it again")
    if file.format in ("WAV", "WAVEX", "RF64") and file.subtype in _SAMPLE_BYTES:
        end = start + file.frames * file.channels * _SAMPLE_BYTES[file.subtype]
        if size - end > _SLACK_BYTES and _audio_follows(descriptor, end, size):
            raise EdgeError(
                f"{name}: its header covers only the first {file.frames / file.samplerate:.1f} s, "
                f"as when a recorder dies or a WAV passes 4 GB; {_REPAIR}"
            )
    sizes = filter(None, map(_MENDED_SIZE.match, file.extra_info.lower().splitlines()))
    if any(int(each[1]) - int(each[2]) > _SLACK_BYTES for each in sizes):
        log.warning("%s: shorter than its header says; reading what is there", name)


def _audio_follows(descriptor: int, end: int, size: int) -> bool:
    """What else may follow the audio is a chunk of metadata, an ID3 tag, or zeros to the end."""
    after, last = (os.pread(descriptor, _SLACK_BYTES, at) for at in (end, size - _SLACK_BYTES))
    chunk = re.match(rb"\0?[ -~]{4}(....)", after, re.DOTALL)
    is_chunk = chunk and int.from_bytes(chunk[1], "little") <= size - end
    return not (is_chunk or after.startswith(b"ID3")) and any(after + last)
