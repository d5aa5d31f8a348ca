"""Check a bundle's graphs, and write its folder."""

import tempfile
from pathlib import Path
from typing import Any

import onnx

from edge.inference.bundle import MANIFEST_NAME, checksum
from edge.inference.manifest import Manifest, ModelDescription, Precision
from export.rules import faults
from firmware_config.atomic import is_new_or_empty
from firmware_config.errors import CheckFailed, EdgeError


def check_target(out: Path) -> None:
    if not ((out / MANIFEST_NAME).exists() or is_new_or_empty(out)):
        raise EdgeError(f"{out}: exists, and is not a bundle; give --out a new or empty folder")


def checked_content(graph: onnx.ModelProto, precision: Precision) -> bytes:
    onnx.checker.check_model(graph, full_check=True)
    if found := faults(graph):
        raise CheckFailed(f"TensorRT 10.3 would refuse the {precision} graph: {'; '.join(found)}")
    return graph.SerializeToString()


def write_bundle(
    out: Path,
    description: ModelDescription,
    files: dict[str, bytes],
    scores: dict[str, dict[str, Any]],
) -> Manifest:
    """Nothing is moved into place until all is written. Other files in `out` are left alone."""
    checksums = {name: checksum(content) for name, content in files.items()}
    manifest = Manifest(**description.model_dump(), checksums=checksums, scores=scores)
    text = manifest.model_dump_json(indent=1, exclude_none=True)
    files = files | {MANIFEST_NAME: text.encode() + b"\n"}
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=out if out.exists() else out.parent) as draft:
            for name, content in files.items():
                Path(draft, name).write_bytes(content)
            out.mkdir(exist_ok=True)
            for name in files:
                Path(draft, name).replace(out / name)
    except OSError as error:
        raise EdgeError(f"{out}: {error.strerror}; choose another --out") from error
    return manifest
