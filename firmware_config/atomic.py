"""Write a file so that a crash or a power cut leaves the old one or the new, never a part."""

import os
from pathlib import Path

from firmware_config.errors import EdgeError


def check_writable(path: Path) -> None:
    """To refuse an output before the work for it is done."""
    folder = next(each for each in path.absolute().parents if each.exists())
    if path.exists() and not path.is_file():
        raise EdgeError(f"{path}: is not a plain file; choose another name")
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise EdgeError(f"{path}: cannot be written in {folder}; choose another place")


def is_new_or_empty(folder: Path) -> bool:
    return not folder.exists() or not (folder.is_file() or any(folder.iterdir()))


def check_new_or_empty(out: Path) -> None:
    if not is_new_or_empty(out):
        raise EdgeError(f"{out}: is not empty; give --out a new or empty folder")


def write_atomically(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        with draft.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
