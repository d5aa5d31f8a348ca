"""Keep engines and the timing cache on disk. A stale or damaged file reads as missing.

A file is its own checksum, a line of JSON notes, and then the content.
"""

import json
import logging
from pathlib import Path
from typing import Any

from edge.inference.bundle import checksum
from firmware_config.atomic import write_atomically

log = logging.getLogger(__name__)

_FORMAT_VERSION = 1


class Store:
    def __init__(self, folder: Path, tensorrt_version: str, gpu_name: str) -> None:
        self.folder = folder
        self._key = {"format": _FORMAT_VERSION, "tensorrt": tensorrt_version, "gpu": gpu_name}
        self.unsaved: OSError | None = None

    def read(self, name: str) -> tuple[dict[str, Any], bytes] | None:
        path = self.folder / name
        try:
            digest, _, rest = path.read_bytes().partition(b"\n")
        except OSError:
            return None
        if digest != checksum(rest).encode():
            log.warning("%s: damaged, so it will be made again", path)
            return None
        header, _, content = rest.partition(b"\n")
        notes = json.loads(header)
        if notes.pop("key") != self._key:
            log.info("%s: made for another TensorRT or GPU, so it will be made again", path)
            return None
        return notes, content

    def write(self, name: str, notes: dict[str, Any], content: bytes) -> None:
        """A full or read-only disk costs a build at each start, and must not stop listening."""
        rest = json.dumps({"key": self._key, **notes}).encode() + b"\n" + content
        try:
            write_atomically(self.folder / name, checksum(rest).encode() + b"\n" + rest)
        except OSError as error:
            log.warning("%s: not saved (%s)", self.folder / name, error.strerror)
            self.unsaved = error
