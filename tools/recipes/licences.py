"""Who made a file, and whether it may be trained on."""

import re
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from tools.recipes.clones import Clone, Folders

# The Freesound recordings in ESC-50, and in the UrbanSound8K clips that the benchmarks use.
_TEST_IDS = set(Path(__file__).with_name("test_freesound_ids.txt").read_text().split())
_FREESOUND_ID = re.compile(r"(?:freesound\.org/\S*?\b(?:s|sounds)/|\b(?=\d+__))(\d+)")
_CLOSED = re.compile(r"\b(sa|nc|nd|gpl\w*|sampling|non-?commercial|share-?alike)\b", re.I)
_OPEN = {
    "CC BY": re.compile(r"cc[-_ ]?by|licenses/by/|license:\W*(</span>)? attribution", re.I),
    "CC0": re.compile(r"cc[- ]?0|publicdomain/zero|creative commons 0", re.I),
    "public domain": re.compile(r"public[ _]domain", re.I),
}


@dataclass(frozen=True)
class Credit:
    licence: str
    author: str

    @property
    def freesound_id(self) -> str | None:
        return next(iter(_FREESOUND_ID.findall(self.author)), None)


def in_a_test_set(text: str) -> bool:
    """Whether the text names such a recording, by its address or by its file name."""
    return not _TEST_IDS.isdisjoint(_FREESOUND_ID.findall(text))


def credits_by_file(store: Clone | Folders, notes: str, paths: list[str]) -> dict[str, Credit]:
    """Of the files whose notes give an open licence and no other. NOTES is a pattern for those."""
    texts = {
        PurePosixPath(note): store.read(note).decode(errors="replace")
        for note in store.paths()
        if re.search(notes, note)
    }
    credits = {}
    for path in paths:
        text = _said_of(PurePosixPath(path), texts)
        licence = next((name for name, sign in _OPEN.items() if sign.search(text)), None)
        if licence and not _CLOSED.search(text):
            credits[path] = Credit(licence, " ".join(re.sub(r"<[^>]*>|[|*`]", " ", text).split()))
    return credits


def _said_of(file: PurePosixPath, texts: dict[PurePosixPath, str]) -> str:
    """Its own or its folder's licence file, or else the lines that name it in the nearest table."""
    for own in (file.with_suffix(".txt"), file.with_name("license.txt")):
        if own in texts:
            return texts[own]
    mention = re.compile(rf"(?<![\w-]){re.escape(file.name)}")
    for note in sorted(texts, key=lambda note: -len({*note.parents} & {*file.parents})):
        if lines := [line for line in texts[note].splitlines() if mention.search(line)]:
            return " ".join(lines)
    return ""
