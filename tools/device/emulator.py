"""A Jetson's Python under qemu. A cross-compiler plays the part of the device's own gcc."""

import os
import shlex
import shutil
from pathlib import Path

from firmware_config.provision.layout import JetPack
from firmware_config.provision.programs import run_program

GCC, GXX = "aarch64-linux-gnu-gcc", "aarch64-linux-gnu-g++"
_DEBIAN = ("libc6", "libgcc-s1", "libstdc++6", "zlib1g", "libasound2", "libasound2-dev")
_ORIN_CORE = """\
Features\t: fp asimd evtstrm aes pmull sha1 sha2 crc32 atomics fphp asimdhp cpuid asimdrdm asimddp
CPU implementer\t: 0x41
CPU architecture: 8
CPU variant\t: 0x0
CPU part\t: 0xd42
CPU revision\t: 1
"""


class Emulator:
    def __init__(self, work: Path, jetpack: JetPack) -> None:
        self.system, prefix = work / "system", work / f"python{jetpack.python}"
        self.libraries = self.system / "usr/lib/aarch64-linux-gnu"
        if not self.system.exists():
            _fetch_libraries(work / "apt", self.system)
        _mock_orin(self.system)
        if not prefix.exists():
            create = ["micromamba", "create", "-y", "--no-pyc", "--platform=linux-aarch64"]
            run([*create, "-c", "conda-forge", "-p", prefix, f"python={jetpack.python}"])
            # As on the device: no setuptools or pip, and headers only if its JetPack has them.
            shutil.rmtree(prefix / f"lib/python{jetpack.python}/site-packages")
            if not jetpack.has_python_headers:
                shutil.rmtree(prefix / f"include/python{jetpack.python}")
        # A script, so that Python can start itself again without binfmt_misc.
        self.python = prefix / "bin/emulated-python"
        qemu = ["qemu-aarch64-static", "-cpu", "cortex-a76", "-L", self.system, "-0", self.python]
        words = shlex.join(map(str, [*qemu, prefix / "bin/python3"]))
        self.python.write_text(f'#!/bin/sh\nulimit -c 0\nexec {words} "$@"\n')
        self.python.chmod(0o755)
        self.flags = [f"-I{self.system}/usr/include", f"-L{self.libraries}"]
        gcc, gxx = (shlex.join([name, *self.flags]) for name in (GCC, GXX))
        self.environment = os.environ | {
            "CC": gcc,
            "CXX": gxx,
            "LDSHARED": f"{gcc} -shared",
            "LDCXXSHARED": f"{gxx} -shared",
        }
        # Choices made for this machine's processor.
        self.environment.pop("OPENBLAS_CORETYPE", None)

    def run(self, *arguments: str | Path, **environment: str) -> str:
        """With no network, and away from the checkout's code."""
        offline: list[str | Path] = ["unshare", "--net", self.python, *arguments]
        return run(offline, env=self.environment | environment, cwd=self.system)

    def compile_library(self, source: Path, library: Path, *flags: str) -> None:
        run([GCC, *self.flags, "-shared", "-fPIC", "-DPIC", source, "-o", library, *flags])


def run(command: list[str | Path], **options: object) -> str:
    return run_program(command, f"failed: {shlex.join(map(str, command))}", **options)


def _mock_orin(system: Path) -> None:
    """An AGX Orin in its 30 W mode, with 8 of 12 cores online. qemu shows these for the host's."""
    files = {"kernel_max": 255, "possible": "0-11", "present": "0-11", "online": "0-7"}
    files |= {f"cpu{core}/cpufreq/cpuinfo_max_freq": 2201600 for core in range(12)}
    for core in range(8):
        first = core // 4 * 4
        files[f"cpu{core}/topology/physical_package_id"] = core // 4
        files[f"cpu{core}/topology/core_siblings_list"] = f"{first}-{first + 3}"
    files = {f"sys/devices/system/cpu/{name}": value for name, value in files.items()}
    files["proc/cpuinfo"] = "\n".join(f"processor\t: {core}\n{_ORIN_CORE}" for core in range(8))
    for name, value in files.items():
        (system / name).parent.mkdir(parents=True, exist_ok=True)
        (system / name).write_text(f"{value}\n")


def _fetch_libraries(apt: Path, system: Path) -> None:
    (apt / "partial").mkdir(parents=True, exist_ok=True)
    options = ["-oAPT::Architecture=arm64", "-oAPT::Architectures=arm64"]
    options += [f"-oDir::State::Lists={apt}", f"-oDir::Cache={apt}"]
    run(["apt-get", *options, "update"])
    run(["apt-get", *options, "download", *_DEBIAN], cwd=apt)
    for package in apt.glob("*.deb"):
        run(["dpkg-deb", "--extract", package, system])
