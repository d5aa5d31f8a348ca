"""Read folders of clips, laid out as `<class>/<clip>`, as people really keep them."""

import logging
import unicodedata
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from firmware_config.errors import EdgeError
from train.sets.clip import Clip, NotAudio, make_clip, read_pieces

log = logging.getLogger(__name__)

_PIECE_S = 60.0
_ARCHIVE_LITTER = {"__MACOSX", "@eaDir"}


def class_name(text: str) -> str:
    """macOS stores an accent apart from its letter, and a keyboard types them as one."""
    return unicodedata.normalize("NFC", text)


def class_folders(roots: Sequence[Path]) -> list[Path]:
    folders = []
    for root in roots:
        found = [e for e in root.glob("[!.]*") if e.is_dir() and e.name not in _ARCHIVE_LITTER]
        if not found:
            raise EdgeError(f"{root}: no class folders here; lay clips out as <class>/<clip>")
        folders += sorted(found)
    for folder in folders:
        if not folder.name.isprintable():
            raise EdgeError(f"{str(folder)!a}: a class's name must be printable UTF-8; rename it")
    return folders


def visible_files(folder: Path) -> Iterator[Path]:
    for path in sorted(folder.rglob("*")):
        parts = path.relative_to(folder).parts
        if path.is_file() and not any(p.startswith(".") or p in _ARCHIVE_LITTER for p in parts):
            yield path


def read_clip(path: Path, rate_hz: int) -> Clip | None:
    pieces = list(read_pieces(path, _PIECE_S, rate_hz))
    return make_clip(np.concatenate(pieces), rate_hz, path) if pieces else None


def read_folder(folder: Path, rate_hz: int) -> list[Clip]:
    """A copy counts once, or it might be both trained on and held out."""
    clips: dict[bytes, Clip] = {}
    for path in visible_files(folder):
        try:
            clip = read_clip(path, rate_hz)
        except NotAudio as error:
            log.warning("%s; skipped", error)
            continue
        if clip is None:
            log.warning("%s: silent; skipped", path)
        elif (first := clips.setdefault(clip.fingerprint, clip)) is not clip:
            log.warning("%s: a copy of %s; skipped", path, first.path)
    return list(clips.values())


def read_classes(roots: Sequence[Path], rate_hz: int) -> dict[str, list[Clip]]:
    classes: dict[str, list[Clip]] = {}
    for folder in class_folders(roots):
        if clips := read_folder(folder, rate_hz):
            classes.setdefault(class_name(folder.name), []).extend(clips)
    return classes
