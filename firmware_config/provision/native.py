"""Compile pyalsaaudio and pycuda on the device, from the sources in the package."""

import logging
import os
import shutil
import sys
from importlib.metadata import version
from pathlib import Path

from firmware_config.provision.programs import run_program

log = logging.getLogger(__name__)

_STAMP = "built-from"


def build_pyalsaaudio(home: Path) -> None:
    _build(home, "pyalsaaudio")


def build_pycuda(home: Path, cuda: Path) -> bool:
    """Whether there is a new build."""
    if not (cuda / "include/cuda.h").exists():
        log.info("No CUDA toolkit in %s; install nvidia-jetpack and reboot to use the GPU", cuda)
        return False
    # The path is resolved so that a new toolkit, which moves the link, makes a new build.
    siteconf = f"CUDA_ROOT = {str(cuda.resolve())!r}\nCUDA_ENABLE_CURAND = False\n"
    return _build(home, "pycuda", siteconf, f"numpy {version('numpy')}")


def _build(home: Path, name: str, siteconf: str = "", against: str = "") -> bool:
    sources, folder = home / "sources", home / "built" / name
    [archive] = sources.glob(f"{name}-*.tar.gz")
    stamp = f"{archive.name} {sys.implementation.cache_tag} {against}\n{siteconf}"
    if (folder / _STAMP).exists() and (folder / _STAMP).read_text() == stamp:
        return False
    log.info("Compiling %s", archive.name)
    scratch = folder.with_suffix(".draft")
    shutil.rmtree(scratch, ignore_errors=True)
    scratch.mkdir(0o700, parents=True)  # The archive's files keep their author's user id.
    shutil.unpack_archive(archive, scratch)
    [project] = scratch.iterdir()
    (project / "siteconf.py").write_text(siteconf)
    built = scratch / "built"
    run_program(
        # -S, because setuptools prefers the system's old libraries to its own, and fails on them.
        [sys.executable, "-S", "setup.py", "build", f"--build-lib={built}"],
        f"{archive.name} did not compile",
        cwd=project,
        env=os.environ
        | {
            "HOME": str(scratch),  # A build as root must not read the service's own folder.
            "PYTHONPATH": f"{sources / 'tools'}:{home / 'lib'}",
            "CPATH": str(sources / "include"),
        },
    )
    (built / _STAMP).write_text(stamp)
    shutil.rmtree(folder, ignore_errors=True)
    os.sync()  # After a power cut, a stamp must mean a whole build.
    built.rename(folder)
    shutil.rmtree(scratch)
    return True
