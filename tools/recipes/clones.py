"""Read files out of git clones, at a pinned commit and without a checkout."""

import subprocess
from dataclasses import dataclass
from functools import cache
from pathlib import Path

_LARGEST_BYTES = 4 * 2**20  # Larger files would multiply the download, for few more recordings.


@dataclass(frozen=True)
class Clone:
    folder: Path
    commit: str

    @classmethod
    def of(cls, clones: Path, repository: str, commit: str) -> "Clone":
        """The clone in CLONES/owner+name/repo, which is made if it is missing."""
        folder = clones / repository.replace("/", "+") / "repo"
        if not folder.exists():
            url, limit = f"https://github.com/{repository}", f"--filter=blob:limit={_LARGEST_BYTES}"
            subprocess.run(["git", "clone", "--bare", limit, url, folder], check=True)
        return cls(folder, commit)

    @cache  # noqa: B019 (there are few clones, and they last as long as the command)
    def paths(self) -> list[str]:
        """Of the files below the size limit."""
        sizes = "--batch-check=%(objectname) %(objectsize)"
        objects = self._git("cat-file", "--batch-all-objects", "--unordered", sizes).splitlines()
        small = {name for name, size in map(bytes.split, objects) if int(size) < _LARGEST_BYTES}
        entries = self._git("ls-tree", "-r", "-z", self.commit).split(b"\0")[:-1]
        pairs = (entry.split(b"\t", 1) for entry in entries)
        return [path.decode() for about, path in pairs if about.split()[2] in small]

    def read(self, path: str) -> bytes:
        return self._git("cat-file", "blob", f"{self.commit}:{path}")

    def _git(self, *arguments: str) -> bytes:
        return subprocess.check_output(["git", "-C", self.folder, *arguments])


@dataclass(frozen=True)
class Folders:
    """Folders of class folders, read as if they were one clone."""

    folders: list[Path]

    def paths(self) -> list[str]:
        files = (path for folder in self.folders for path in folder.glob("*/*"))
        return sorted(f"{path.parent.name}/{path.name}" for path in files)

    def read(self, path: str) -> bytes:
        return next(file for each in self.folders if (file := each / path).exists()).read_bytes()
