"""Find an array by preset name or by path."""

from pathlib import Path

from firmware_config.array import Array
from firmware_config.errors import EdgeError
from firmware_config.toml_file import read_toml

PRESETS = {path.stem: path for path in sorted(Path(__file__).with_name("presets").glob("*.toml"))}


def load_array(array: str | Path | Array) -> Array:
    if isinstance(array, Array):
        return array
    path = PRESETS.get(array, Path(array)) if isinstance(array, str) else array
    if not path.exists():
        raise EdgeError(f"{array}: no such array file or preset; presets: {', '.join(PRESETS)}")
    return read_toml(path, Array, name=path.stem)
