"""A name for this device that no other one flashed from the same image has."""

import re
import secrets
from pathlib import Path

from firmware_config.atomic import write_atomically
from firmware_config.settings import LONGEST_NAME
from firmware_config.text_file import read_text

SERIAL_FILE = Path("/sys/firmware/devicetree/base/serial-number")
_LONGEST_SUFFIX = 20


def device_name(stem: str, chosen: Path, state_dir: Path, serial_file: Path = SERIAL_FILE) -> str:
    """What the file `chosen` holds, or else `stem` and the module's serial number."""
    if chosen.exists() and (name := read_text(chosen, largest_mb=1).strip()):
        return name
    suffix = _serial(serial_file) or _drawn_once(state_dir / "id")
    return f"{stem[: LONGEST_NAME - len(suffix) - 1]}-{suffix}"


def _serial(path: Path) -> str | None:
    serial = re.sub(rb"\W", b"", path.read_bytes()).decode() if path.exists() else ""
    return serial[-_LONGEST_SUFFIX:] if serial.strip("0") else None


def _drawn_once(path: Path) -> str:
    """Not the machine id or host name, which an image often carries with it."""
    if not path.exists():
        write_atomically(path, secrets.token_hex(4).encode())
    return path.read_text().strip()
