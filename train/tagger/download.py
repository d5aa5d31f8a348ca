"""Get Google's YAMNet file (Apache-2.0), which is not part of this project."""

import logging
import os
from http.client import HTTPException
from pathlib import Path
from urllib.request import urlopen

from edge.inference.bundle import checksum
from firmware_config.atomic import write_atomically
from firmware_config.errors import EdgeError

log = logging.getLogger(__name__)

URL = (
    "https://raw.githubusercontent.com/tensorflow/tflite-support/"
    "dd3362ea685bb7ab1f7268c81ec567d3b720ae57/tensorflow_lite_support/cc/test/testdata/task/audio/"
    "yamnet_audio_classifier_with_metadata.tflite"
)
SHA256 = "10c95ea3eb9a7bb4cb8bddf6feb023250381008177ac162ce169694d05c317de"
_MOST_BYTES = 1 << 23  # Twice the real file, so that a wrong one is not read to its end.
_TIMEOUT_S = 30


def yamnet_file(copy: Path | None = None) -> bytes:
    """The checked content of `copy`, or else of the file that is downloaded once and kept."""
    if copy:
        return _checked(_read(copy), copy)
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    kept = cache / "edge-seld" / "yamnet.tflite"
    if kept.is_file() and checksum(content := _read(kept)) == SHA256:
        return content
    content = _checked(_download(), "the download")
    try:
        write_atomically(kept, content)
    except OSError as error:
        log.warning("%s: %s, so YAMNet will be downloaded again next time", kept, error.strerror)
    return content


def _advice() -> str:
    return f"download {URL} on a computer that can, and give that file with --backbone FILE"


def _read(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(_MOST_BYTES)
    except OSError as error:
        raise EdgeError(f"{path}: {error.strerror}; {_advice()}") from error


def _download() -> bytes:
    log.info("Downloading YAMNet (4 MB) from %s", URL)
    try:
        with urlopen(URL, timeout=_TIMEOUT_S) as response:
            return response.read(_MOST_BYTES)
    except (OSError, HTTPException) as error:
        cause = getattr(error, "reason", error)
        raise EdgeError(f"YAMNet could not be downloaded ({cause}); {_advice()}") from error


def _checked(content: bytes, source: Path | str) -> bytes:
    if checksum(content) != SHA256:
        raise EdgeError(
            f"{source}: wrong SHA-256, so it is damaged or is not this YAMNet; {_advice()}"
        )
    return content
