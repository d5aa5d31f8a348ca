"""Where the package puts things, and what each JetPack offers it. `files/` repeats these paths."""

from pathlib import Path
from typing import NamedTuple

HOME = Path("/opt/edge-seld")
CONFIG = Path("/etc/edge-seld/device.toml")
STATE = Path("/var/lib/edge-seld")
FILES = Path(__file__).with_name("files")


class JetPack(NamedTuple):
    python_minor: int
    glibc_minor: int
    has_python_headers: bool  # In NVIDIA's sample root file system.

    @property
    def python(self) -> str:
        return f"3.{self.python_minor}"


JETPACKS = {6: JetPack(10, 35, True), 7: JetPack(12, 39, False)}
