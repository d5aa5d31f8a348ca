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
    onnxruntime: str

    @property
    def python(self) -> str:
        return f"3.{self.python_minor}"


# onnxruntime 1.21 to 1.24 are reported to crash at exit on an Orin, and Python 3.10 ends at 1.23.
JETPACKS = {
    6: JetPack(10, 35, True, "onnxruntime<1.21"),
    7: JetPack(12, 39, False, "onnxruntime>=1.27"),
}
