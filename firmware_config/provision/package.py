"""Lay out the device's files, and pack them as a .deb."""

import hashlib
import logging
import shutil
import time
from collections.abc import Mapping
from importlib.metadata import Distribution, distribution
from pathlib import Path
from string import Template
from tempfile import TemporaryDirectory

from firmware_config.errors import EdgeError
from firmware_config.provision import downloads
from firmware_config.provision.layout import FILES, HOME, JetPack
from firmware_config.provision.programs import run_program

log = logging.getLogger(__name__)

_PACKAGES = ("firmware_config", "edge", "calibrate")
_COMMANDS = {
    **{f"edge-{name}": f"edge.commands.{name}" for name in ("run", "compile", "profile", "hub")},
    "edge-calibrate": "calibrate.command",
    "edge-doctor": "calibrate.doctor.command",
}
_PLACES = {
    "edge-seld.service": "usr/lib/systemd/system/edge-seld.service",
    "edge-seld-build.service": "usr/lib/systemd/system/edge-seld-build.service",
    "sysusers.conf": "usr/lib/sysusers.d/edge-seld.conf",
    "tmpfiles.conf": "usr/lib/tmpfiles.d/edge-seld.conf",
    **{name: f"DEBIAN/{name}" for name in ("preinst", "postinst", "prerm", "postrm")},
}


def build_package(
    settings: Mapping[str, bytes], bundle: Mapping[str, bytes], jetpack: JetPack, out: Path
) -> Path:
    """`settings` and `bundle` are contents by file name."""
    if not shutil.which("dpkg-deb"):
        raise EdgeError("dpkg-deb is missing; install dpkg, or build on Debian or Ubuntu")
    project = distribution("edge-seld")
    # Each build is an upgrade of the last, as its bundle or settings may be all that is new.
    version = f"{project.version}+{time.strftime('%Y%m%d.%H%M%S', time.gmtime())}"
    out.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory() as scratch, TemporaryDirectory(dir=out, prefix=".") as drafts:
        root = Path(scratch, "root")
        home = root / HOME.relative_to("/")
        log.info("Fetching the libraries for aarch64 and Python %s", jetpack.python)
        downloads.fetch_all(project, jetpack, home)
        _add_project(project, root, home)
        for folder, files in (("settings", settings), ("bundle", bundle)):
            for name, content in files.items():
                _write(home / folder / name, content)
        for name, place in _PLACES.items():
            _write(root / place, (FILES / name).read_bytes())
        _describe(root, version, jetpack, secret=home / "settings")
        _set_modes(root, secret=home / "settings")
        log.info("Packing")
        draft = Path(drafts, f"edge-seld_{version}_arm64.deb")
        run_program(
            ["dpkg-deb", "--root-owner-group", "-Zgzip", "-z1", "--build", root, draft.absolute()],
            f"{out}: dpkg-deb could not write the package",
        )
        draft.chmod(0o600)  # It holds the passwords and keys.
        return draft.replace(out / draft.name)


def _add_project(project: Distribution, root: Path, home: Path) -> None:
    """The code that is running now, be it a checkout or an installed copy."""
    for name in _PACKAGES:
        shutil.copytree(
            Path(__file__).parents[2] / name,
            home / "lib" / name,
            ignore=shutil.ignore_patterns("__pycache__", ".*"),
        )
    metadata = f"Metadata-Version: 2.1\nName: {project.name}\nVersion: {project.version}\n"
    _write(home / f"lib/edge_seld-{project.version}.dist-info/METADATA", metadata.encode())
    for name, module in (_COMMANDS | {"edge-service": "edge.commands.service"}).items():
        _write(home / "bin" / name, _filled("launcher", module=module))
    (root / "usr/bin").mkdir(parents=True)
    for name in _COMMANDS:
        (root / "usr/bin" / name).symlink_to(f"../..{HOME}/bin/{name}")


def _describe(root: Path, version: str, jetpack: JetPack, secret: Path) -> None:
    # dpkg lets every user read these sums, and a password can be guessed from its sum.
    files = [
        path
        for path in sorted(root.rglob("*"))
        if path.is_file() and not path.is_symlink() and path.parent not in (secret, root / "DEBIAN")
    ]
    sums = (
        f"{hashlib.md5(path.read_bytes()).hexdigest()}  {path.relative_to(root)}\n"
        for path in files
    )
    _write(root / "DEBIAN/md5sums", "".join(sums).encode())
    control = _filled(
        "control",
        version=version,
        size_kib=sum(path.stat().st_size for path in files) // 1024,
        python=jetpack.python,
        next_python=f"3.{jetpack.python_minor + 1}",
        headers=", python3-dev" * jetpack.has_python_headers,
    )
    _write(root / "DEBIAN/control", control)


def _set_modes(root: Path, secret: Path) -> None:
    """The same on every device, whatever this computer's umask."""
    for path in (root, *root.rglob("*")):
        runs = path.is_dir() or path.parent.name == "bin" or path.match("DEBIAN/p*")
        allowed = 0o700 if path.is_relative_to(secret) else 0o755
        path.chmod(allowed & (0o777 if runs else 0o666))


def _filled(name: str, **values: object) -> bytes:
    return Template((FILES / name).read_text()).substitute(values).encode()


def _write(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
