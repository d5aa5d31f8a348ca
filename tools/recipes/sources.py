"""The list of public sources, and which of their files are taken under which label.

A row of sources.csv gives, beside the repository, its commit and its terms:

- `files`, a pattern that the paths to take contain;
- `share`, the part of those to take;
- `group`, a pattern whose first group that matches names the recording or the speaker, so that
  no one is both trained on and held out;
- `credit_files`, a pattern for the notes that credit the files one by one, if it has such.

In labels.csv, the first of a source's patterns that is found in a path gives its label. An empty
label, or none, leaves the file out. A label with a `?` is a guess for screening to confirm.
"""

import csv
import hashlib
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from tools.recipes.clones import Clone, Folders
from tools.recipes.licences import Credit, credits_by_file, in_a_test_set

_HELD_OUT_SHARE = 0.15
_UNIQUE_LENGTH = 36  # That of a UUID. Different sounds share shorter names.
_AUDIO = re.compile(r"\.(wav|flac|og[ga]|opus|mp3|m4a|aiff?|caf|3gp)$", re.IGNORECASE)


@dataclass(frozen=True)
class Recording:
    store: Clone | Folders
    path: str
    source: str
    label: str
    held_out: bool
    credit: Credit

    @property
    def name(self) -> str:
        """The hash tells apart files of one name in different folders."""
        stem = re.sub(r"[^a-z0-9]+", "-", Path(self.path).stem.lower()).strip("-")
        return f"{self.source}_{stem[:60]}-{_hash(self.path):08x}"


def list_recordings(lists: Path, clones: Path, clips: list[Path]) -> list[Recording]:
    """LISTS holds the two tables. A source without a repository is looked for in CLIPS.

    Of the files with one long name, such as an upload's or Freesound's, the first is taken.
    """
    unique: dict[str, Recording] = {}
    for recording in _recordings(lists, clones, clips):
        stem = Path(recording.path).stem
        unique.setdefault(stem if len(stem) >= _UNIQUE_LENGTH else recording.name, recording)
    return list(unique.values())


def _recordings(lists: Path, clones: Path, clips: list[Path]) -> Iterator[Recording]:
    labels = _rows(lists / "labels.csv")
    for source in _rows(lists / "sources.csv"):
        name, repository = source["name"], source["repository"]
        store = Clone.of(clones, repository, source["commit"]) if repository else Folders(clips)
        rules = [(rule["pattern"], rule["label"]) for rule in labels if rule["source"] == name]
        paths = [p for p in store.paths() if _AUDIO.search(p) and re.search(source["files"], p)]
        whole = Credit(source["licence"], source["credit"])
        credits = (
            credits_by_file(store, source["credit_files"], paths)
            if source["credit_files"]
            else dict.fromkeys(paths, whole)
        )
        for path, credit in credits.items():
            label = next((to for pattern, to in rules if re.search(pattern, path, re.I)), "")
            taken = label and _fraction("share" + path) < float(source["share"] or 1)
            if taken and not in_a_test_set(f"{path} {credit.author}"):
                group = credit.freesound_id or _group(source["group"], path)
                held_out = _fraction(group) < _HELD_OUT_SHARE
                yield Recording(store, path, name, label, held_out, credit)


def _rows(table: Path) -> list[dict[str, str]]:
    with table.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def _group(pattern: str, path: str) -> str:
    """Without a pattern, numbered takes of one sound are a group."""
    match = re.search(pattern or r"^(.*?)[-_ .\d]*\.\w+$", path)
    return next(filter(None, match.groups()), path) if match else path


def _hash(text: str) -> int:
    return int.from_bytes(hashlib.sha256(text.encode()).digest()[:4], "big")


def _fraction(text: str) -> float:
    """It depends on nothing else, so adding a source moves no other file."""
    return _hash(text) / 2**32
