"""Fetch what the device would otherwise need a network for."""

import asyncio
import shutil
import sys
from collections.abc import Iterable, Iterator
from importlib.metadata import Distribution
from pathlib import Path
from tempfile import TemporaryDirectory

from packaging.requirements import Requirement

from firmware_config.errors import EdgeError, needs_extra
from firmware_config.provision.layout import JetPack
from firmware_config.provision.programs import run_program

# Pinned, because they are compiled where nobody watches.
_SOURCES = {"pyalsaaudio": "0.11.0", "pycuda": "2026.1"}
_BUILD_TOOL = "setuptools==80.9.0"
_PYCUDA_NEEDS = ("mako", "platformdirs", "pytools")
_EXTRAS = ("calibrate", "plot")
_OLDEST_GLIBC_MINOR = 17


def fetch_all(project: Distribution, jetpack: JetPack, home: Path) -> None:
    sources = home / "sources"
    if not jetpack.has_python_headers:
        _fetch_python_headers(jetpack, sources / "include")
    more = map(Requirement, (*_PYCUDA_NEEDS, jetpack.onnxruntime))
    install_wheels([*_requirements(project, _EXTRAS, jetpack), *more], jetpack, home / "lib")
    install_wheels([Requirement(_BUILD_TOOL)], jetpack, sources / "tools")
    pinned = [f"{name}=={version}" for name, version in _SOURCES.items()]
    _pip("download", "--no-deps", f"--no-binary={','.join(_SOURCES)}", f"--dest={sources}", *pinned)


def install_wheels(wanted: list[Requirement], jetpack: JetPack, folder: Path) -> None:
    """pip judges `; python_version < "3.11"` by this computer, so what it left out is added."""
    glibcs = range(jetpack.glibc_minor, _OLDEST_GLIBC_MINOR - 1, -1)
    platforms = [*(f"manylinux_2_{minor}" for minor in glibcs), "manylinux2014"]
    options = [
        *(f"--platform={platform}_aarch64" for platform in platforms),
        f"--python-version={jetpack.python}",
        f"--target={folder}",
        "--only-binary=:all:",
        "--no-compile",
    ]
    _pip("install", *options, *map(str, wanted))
    while missing := set(_missing(wanted, jetpack, folder)):
        _pip("install", *options, "--no-deps", *map(str, missing))
    shutil.rmtree(folder / "bin", ignore_errors=True)  # They name this computer's Python.


def _missing(
    wanted: Iterable[Requirement], jetpack: JetPack, folder: Path
) -> Iterator[Requirement]:
    for requirement in wanted:
        found = next(iter(Distribution.discover(name=requirement.name, path=[str(folder)])), None)
        if not found:
            yield requirement
        elif requirement.specifier.contains(found.version, prereleases=True):
            yield from _missing(_requirements(found, requirement.extras, jetpack), jetpack, folder)
        else:
            raise EdgeError(
                f"the device needs {requirement}, but pip chose {found.version}; "
                f"run edge-provision on Python {jetpack.python}"
            )


def _requirements(
    distribution: Distribution, extras: Iterable[str], jetpack: JetPack
) -> Iterator[Requirement]:
    device = {
        "python_version": jetpack.python,
        "python_full_version": f"{jetpack.python}.0",
        "platform_machine": "aarch64",
        "platform_system": "Linux",
        "sys_platform": "linux",
    }
    for requirement in map(Requirement, distribution.requires or ()):
        marker, requirement.marker = requirement.marker, None
        if not marker or any(marker.evaluate(device | {"extra": each}) for each in ("", *extras)):
            yield requirement


def _pip(*arguments: str) -> None:
    run_program(
        [sys.executable, "-m", "pip", *arguments, "--quiet"],
        "pip could not fetch the device's libraries; check this computer's network",
    )


def _fetch_python_headers(jetpack: JetPack, folder: Path) -> None:
    """PyPI has none. A module built with these loads in any CPython of that minor version."""
    with needs_extra("provision"):
        import rattler

    async def install(prefix: str) -> None:
        platform, spec = rattler.Platform("linux-aarch64"), f"python {jetpack.python}.* *_cpython"
        [builds] = await rattler.Gateway().query(
            ["conda-forge"], [platform], [spec], recursive=False
        )
        await rattler.install([max(builds)], prefix, platform=platform, show_progress=False)

    with TemporaryDirectory() as prefix:
        try:
            asyncio.run(install(prefix))
        except Exception as error:  # rattler's errors have no other base.
            raise EdgeError(
                f"could not fetch Python's headers ({error}); check this computer's network"
            ) from error
        shutil.copytree(Path(prefix, "include", f"python{jetpack.python}"), folder)
