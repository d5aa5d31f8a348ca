"""Let onnxruntime run on an ARM board whose power mode has taken cores offline.

Before 1.27 it counts cores by those that are online and indexes them by those that are present,
and aborts. No later release exists for JetPack 6's Python, and it has no setting for this. So it is
loaded from a temporary copy, in which the one list's path is replaced by the other's. Unlike a
bind mount, that needs no privilege, and so serves the service, the commands and Python alike.
"""

import platform
import sys
from importlib.machinery import EXTENSION_SUFFIXES
from importlib.util import find_spec, module_from_spec, spec_from_file_location
from pathlib import Path
from tempfile import TemporaryDirectory

_PRESENT, _ONLINE = (Path("/sys/devices/system/cpu", name) for name in ("present", "online"))
_MODULE = "onnxruntime.capi.onnxruntime_pybind11_state"


def hide_offline_cores() -> None:
    """Call this before onnxruntime is imported."""
    is_arm_linux = platform.machine() == "aarch64" and _ONLINE.exists()
    if is_arm_linux and _MODULE not in sys.modules and _PRESENT.read_text() != _ONLINE.read_text():
        _load_copy()


def _load_copy() -> None:
    package = find_spec("onnxruntime")
    assert package and package.origin
    library = Path(package.origin).parents[1] / (_MODULE.replace(".", "/") + EXTENSION_SUFFIXES[0])
    present = bytes(_PRESENT)
    online = bytes(_ONLINE).ljust(len(present), b"\0")
    with TemporaryDirectory() as folder:
        for neighbour in library.parent.glob("lib*.so"):  # It looks for these beside itself.
            Path(folder, neighbour.name).symlink_to(neighbour.absolute())
        copy = Path(folder, library.name)
        copy.write_bytes(library.read_bytes().replace(present, online))
        spec = spec_from_file_location(_MODULE, copy)
        assert spec and spec.loader
        sys.modules[_MODULE] = module_from_spec(spec)
        spec.loader.exec_module(sys.modules[_MODULE])
