"""What a device is called, on a broker and elsewhere."""

import hashlib
import re
from typing import Literal


def topic(device: str, leaf: Literal["events", "status", "availability", "sound"]) -> str:
    """The settings admit no name that is more than one level."""
    return f"edge/{device}/{leaf}"


def plain_name(device: str) -> str:
    """Only letters, digits, `_` and `-`, yet different for each device."""
    plain = re.sub(r"[^A-Za-z0-9_-]", "_", device)
    if plain == device:
        return plain
    return f"{plain}-{hashlib.sha256(device.encode()).hexdigest()[:8]}"
