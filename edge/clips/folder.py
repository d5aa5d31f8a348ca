"""Save clips as FLAC files in a folder for each label, within a quota."""

import errno
import io
import logging
import re
import shutil
from functools import partial
from pathlib import Path

import numpy as np
import soundfile

from edge.clips.recorder import SPEECH, Clip
from edge.events.message import Message
from edge.inference.manifest import UNKNOWN
from edge.tracks.disk_writer import DiskWriter
from firmware_config.atomic import check_writable, write_atomically
from firmware_config.errors import EdgeError
from firmware_config.settings import CLIPS_QUOTA_MB, LONGEST_CLIP_S

log = logging.getLogger(__name__)

_PEAK = 0.7  # Every clip is scaled to this, so that a faint sound can be heard.
_MOST_WAITING = 16  # More rides out a slower disk, and takes more memory.
_AFTER_PRUNING = 0.9  # Of the quota. Less lists the folder less often, and keeps fewer clips.
_RESERVE_BYTES, _RESERVE_SHARE = 200e6, 0.05  # The lesser is left free for the outbox and the logs.
_LONGEST_LABEL = 40


class ClipFolder:
    """Only a file that is still where it was saved, under its own name, is counted or deleted."""

    def __init__(
        self,
        folder: str | Path,
        *,
        keep_speech: bool = False,
        quota_mb: float = CLIPS_QUOTA_MB,
        longest_s: float = LONGEST_CLIP_S,
        live: bool = False,
    ) -> None:
        """If `live`, a clip is written a moment after its `end`, and lost if the disk lags."""
        self._folder, self._quota_bytes, self.longest_s = Path(folder), quota_mb * 1e6, longest_s
        check_writable(self._folder / ".clip")
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise EdgeError(f"{folder}: {error.strerror}; choose another place") from error
        self._remove_speech = None
        if not keep_speech:
            from edge.clips.privacy import SpeechRemover  # Late: it loads onnxruntime.

            self._remove_speech = SpeechRemover()
        self._used_bytes = np.inf  # Until the folder has been listed.
        self._writer = DiskWriter(f"{folder}: clips", _MOST_WAITING, live)
        self.close = self._writer.close

    @property
    def fault(self) -> str | None:
        return self._writer.fault

    def save(self, clip: Clip, end: Message) -> str | None:
        if self._remove_speech and end["label"].lower() in (SPEECH, UNKNOWN):
            return None
        label = re.sub(r"^\.|[/\\\0]", "_", end["label"])[:_LONGEST_LABEL]
        name = f"{label}/{re.sub('[-:]', '', end['time'])}_{label}_{end['id']}.flac"
        return name if self._writer.run(partial(self._write, clip, self._folder / name)) else None

    def _write(self, clip: Clip, path: Path) -> None:
        samples, rate_hz, _ = self._remove_speech(clip) if self._remove_speech else clip
        flac, gain = io.BytesIO(), _PEAK / (float(np.abs(samples).max()) or 1)
        soundfile.write(flac, samples * gain, rate_hz, "PCM_16", format="FLAC")
        size = flac.getbuffer().nbytes
        if size > self._quota_bytes:
            raise OSError(errno.EDQUOT, "one clip is larger than clips_quota_mb")
        self._folder.mkdir(parents=True, exist_ok=True)
        if self._used_bytes + size > self._quota_bytes:
            self._prune(size)
        disk = shutil.disk_usage(self._folder)
        if disk.free - size < min(_RESERVE_BYTES, disk.total * _RESERVE_SHARE):
            raise OSError(errno.ENOSPC, "the disk is nearly full")
        write_atomically(path, flac.getvalue())
        self._used_bytes += size

    def _prune(self, size: int) -> None:
        """List the folder, and delete the oldest clips if there is no room for `size`."""
        for draft in self._folder.glob("*/.*Z_*.flac.*"):  # Left by a power cut.
            draft.unlink(missing_ok=True)
        clips = {path: path.stat() for path in self._own_clips()}
        self._used_bytes = sum(each.st_size for each in clips.values())
        if self._used_bytes + size <= self._quota_bytes:
            return
        log.info("%s: has reached clips_quota_mb; deleting the oldest clips", self._folder)
        for path in sorted(clips, key=lambda path: (clips[path].st_mtime_ns, path.name)):
            if self._used_bytes + size <= self._quota_bytes * _AFTER_PRUNING:
                break
            path.unlink(missing_ok=True)
            self._used_bytes -= clips[path].st_size

    def _own_clips(self) -> list[Path]:
        return [
            path
            for path in self._folder.glob("*/*.flac")
            if re.fullmatch(rf"[\dT.]+Z_{re.escape(path.parent.name)}_[\da-f]+-\d+", path.stem)
        ]
