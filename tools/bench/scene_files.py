"""A folder of scenes: <array>_<kind>_<n>.wav, its answers in a .json file, and <array>.toml."""

import json
from pathlib import Path
from typing import Any

from firmware_config.errors import EdgeError


def scene_paths(folder: Path) -> list[Path]:
    if paths := sorted(folder.glob("*_*_*.wav")):
        return paths
    raise EdgeError(f"{folder}: no scenes here; name them <array>_<kind>_<n>.wav")


def array_path(wav: Path) -> Path:
    return wav.with_name(wav.stem.partition("_")[0] + ".toml")


def read_truth(wav: Path) -> list[dict[str, Any]]:
    """Each true event's label, onset, offset, azimuth and elevation."""
    return json.loads(wav.with_suffix(".json").read_text(encoding="utf-8"))
