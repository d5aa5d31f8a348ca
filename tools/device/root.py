"""A folder that stands for a device's root file system, for dpkg to install into."""

import shutil
import subprocess
from pathlib import Path

from firmware_config.provision.programs import run_program

_UNITS = ("edge-seld.service", "edge-seld-build.service")


class DeviceRoot:
    def __init__(self, path: Path) -> None:
        self.path, self.home = path, path / "opt/edge-seld"
        self.etc, self.state = path / "etc/edge-seld", path / "var/lib/edge-seld"
        (path / "etc").mkdir(parents=True)
        (path / "var/lib/dpkg").mkdir(parents=True)

    def dpkg(self, *arguments: str | Path) -> str:
        """The folder holds no system, so dependencies cannot be met in it."""
        forced = "--force-script-chrootless,architecture,depends,unsafe-io"
        command = ["dpkg", f"--root={self.path}", "--log=/dev/null", forced, *arguments]
        return run_program(command, "dpkg failed", stdin=subprocess.DEVNULL)

    def leftovers(self) -> list[str]:
        paths = [str(path.relative_to(self.path)) for path in self.path.rglob("*edge-*")]
        return sorted(path for path in paths if not path.startswith("var/lib/dpkg"))

    def verify_units(self) -> str:
        """What systemd-analyze objects to, with this machine's systemd lent to the folder."""
        units = self.path / "usr/lib/systemd/system"
        for target in Path("/lib/systemd/system").glob("*.target"):
            shutil.copy(target, units)
        shutil.copy("/bin/systemd-tmpfiles", self.path / "usr/bin")
        command = ["systemd-analyze", "verify", f"--root={self.path}", *_UNITS]
        return run_program(command, "systemd-analyze verify failed")
