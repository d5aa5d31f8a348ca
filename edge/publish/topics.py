"""What a device or a hub is called, on a broker and elsewhere."""

import hashlib
import re
from typing import NamedTuple


class Topics(NamedTuple):
    """Patterns with a `{name}`. The settings admit no name that is more than one level."""

    messages: str
    root: str  # Of `status`, `availability` and the like.
    client_id: str
    outbox: str  # Its folder, within the state folder.

    def topic(self, name: str, leaf: str) -> str:
        return f"{self.root.format(name=name)}/{leaf}"


DEVICE = Topics("edge/{name}/events", "edge/{name}", "edge-seld-{name}", "outbox")


def plain_name(device: str) -> str:
    """Only letters, digits, `_` and `-`, yet different for each device."""
    plain = re.sub(r"[^A-Za-z0-9_-]", "_", device)
    if plain == device:
        return plain
    return f"{plain}-{hashlib.sha256(device.encode()).hexdigest()[:8]}"
