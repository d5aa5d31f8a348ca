"""From the files and folders that a user names to the recordings that they mean."""

import logging
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from firmware_config.errors import EdgeError
from firmware_config.settings import ALSA_PREFIX

log = logging.getLogger(__name__)

# The last few cannot be read, but a user should hear so, and not have them passed over.
AUDIO_SUFFIX = re.compile(
    r"\.(wave?|bwf|rf64|w64|amb|flac|og[ga]|opus|mp3|aif[fc]?|caf|au|m4a|aac|wma|wv)", re.IGNORECASE
)


def find_recordings(names: Sequence[str], clips: Path | None = None) -> list[Path]:
    """In the order given, each once. A file that is named is taken whatever its suffix.

    A search passes over the run's own `clips` folder.
    """
    found: dict[str, Path] = {}
    for name in names:
        if name.startswith(ALSA_PREFIX):
            raise EdgeError(f"{name}: a sound card must be the only SOURCE")
        for path in _recordings_in(Path(name), clips) if Path(name).is_dir() else [Path(name)]:
            like_a_card = str(path).startswith(ALSA_PREFIX)
            found.setdefault(os.path.realpath(path), path.absolute() if like_a_card else path)
    if not found:
        raise EdgeError(f"{names[0]}: holds no audio files; name a folder of WAV or FLAC files")
    return list(found.values())


def _recordings_in(folder: Path, clips: Path | None) -> list[Path]:
    files = list(_visible_files(folder, {clips.resolve()} if clips else set()))
    if strays := [path for path in files if not AUDIO_SUFFIX.fullmatch(path.suffix)]:
        more = f" and {len(strays) - 1} more" * (len(strays) > 1)
        log.info("Passed over, as not audio: %s%s", strays[0], more)
    return [path for path in files if AUDIO_SUFFIX.fullmatch(path.suffix)]


def _visible_files(folder: Path, visited: set[Path]) -> Iterator[Path]:
    visited.add(folder.resolve())
    try:
        paths = sorted(path for path in folder.iterdir() if not path.name.startswith("."))
    except PermissionError as error:  # As for lost+found, on a recorder's card.
        log.warning("%s: passed over: %s", folder, error.strerror)
        return
    for path in paths:
        if not path.is_dir():
            yield path
        elif path.resolve() not in visited:
            yield from _visible_files(path, visited)


def text_of(path: str | Path) -> str:
    """A file's name need not be UTF-8, but messages and rows must."""
    return os.fsencode(path).decode(errors="backslashreplace")
