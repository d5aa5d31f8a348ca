"""A bundle: a folder with a manifest and one ONNX file for each precision.

A wide model has a second network, the tagger, whose files' names begin with `tagger.`.
"""

import hashlib
import json
from dataclasses import dataclass, replace
from pathlib import Path

from pydantic import ValidationError

from edge.inference.manifest import FORMAT_VERSION, Manifest
from firmware_config.errors import EdgeError, describe, refuse_newer
from firmware_config.text_file import read_text

MANIFEST_NAME = "model.json"
TAGGER_PREFIX = "tagger."
STARTER = Path(__file__).parent.parent / "starter"
_LARGEST_MB = 16
_REPAIR = "copy the bundle again, or rerun edge-export"


@dataclass(frozen=True)
class Bundle:
    folder: Path
    manifest: Manifest
    prefix: str = ""

    @property
    def tagger(self) -> "Bundle":
        """The tagger's files, under the names that they would have in a bundle of their own."""
        return replace(self, prefix=TAGGER_PREFIX)

    def read(self, name: str) -> bytes:
        """One of the bundle's files, checked against its checksum."""
        name = self.prefix + name
        path = self.folder / name
        if name not in self.manifest.checksums:
            raise EdgeError(f"{self.folder}: this bundle has no {name}; rerun edge-export")
        try:
            content = path.read_bytes()
        except OSError as error:
            raise EdgeError(f"{path}: {error.strerror}; {_REPAIR}") from error
        if checksum(content) != self.manifest.checksums[name]:
            raise EdgeError(f"{path}: wrong checksum, so it is damaged or was changed; {_REPAIR}")
        return content

    def verify(self) -> None:
        for name in self.manifest.checksums:
            self.read(name)


def checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def load_bundle(folder: str | Path | None = None, manifest_name: str = MANIFEST_NAME) -> Bundle:
    """The bundle in `folder`, or the starter bundle."""
    path = Path(folder or STARTER) / manifest_name
    try:
        fields = json.loads(read_text(path, _LARGEST_MB, "name a folder made by edge-export"))
    except (ValueError, RecursionError) as error:
        raise EdgeError(f"{path}: not valid JSON ({error}); {_REPAIR}") from error
    version = fields.get("format_version") if isinstance(fields, dict) else None
    try:
        # Checked first, since a newer format would fail on its other keys too.
        refuse_newer(version if isinstance(version, int) else 0, FORMAT_VERSION)
        return Bundle(path.parent, Manifest.model_validate(fields))
    except ValidationError as error:
        raise EdgeError(f"{path}: {describe(error, Manifest)}; {_REPAIR}") from error
    except ValueError as error:
        raise EdgeError(f"{path}: {error}") from error
