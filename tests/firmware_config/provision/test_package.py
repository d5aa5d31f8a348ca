"""The package, less its downloads, under the real dpkg and systemd tools."""

import hashlib
import os
import shutil
import stat
import subprocess
import sys
from unittest.mock import patch

import pytest

from firmware_config.provision.device_files import device_files
from firmware_config.provision.layout import JETPACKS
from firmware_config.provision.package import build_package
from firmware_config.settings import load_settings
from tools.device.root import DeviceRoot

pytestmark = pytest.mark.skipif(
    not (shutil.which("dpkg") and shutil.which("systemd-analyze") and os.geteuid() == 0),
    reason="installing into a root file system needs root, dpkg and systemd",
)
PASSWORD = b"correct horse"
AWKWARD = "g $(id) `id` %h 'a\" ;\\"


def make(folder, array, broker):
    (folder / "my secret.txt").write_bytes(PASSWORD)
    config = folder / "device.toml"
    config.write_text(
        f"source = 'alsa:mic'\narray = '{array}'\nname = '''{AWKWARD}'''\n"
        f"mqtt = 'mqtt://gate@{broker}'\nmqtt_password_file = 'my secret.txt'\n"
    )
    files = device_files(load_settings(config), config)
    umask = os.umask(0o077)
    try:
        with patch("firmware_config.provision.downloads.fetch_all"):
            return build_package(files, {"model.json": b"{}"}, JETPACKS[6], folder / "out")
    finally:
        os.umask(umask)


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    return make(tmp_path_factory.mktemp("first"), "respeaker-usb", "old")


@pytest.fixture
def root(package, tmp_path):
    root = DeviceRoot(tmp_path / "root")
    root.dpkg("--install", package)
    return root


def enabling_link(root):
    return root.path / "etc/systemd/system/multi-user.target.wants/edge-seld.service"


def anyone_can_read(path, root):
    folders = [
        each for each in path.parents if each.is_relative_to(root.path) and each != root.path
    ]
    return path.stat().st_mode & stat.S_IROTH and all(
        each.stat().st_mode & stat.S_IXOTH for each in folders
    )


def test_an_install_is_ready_to_boot(root):
    assert root.verify_units() == ""
    assert enabling_link(root).is_symlink()
    groups = dict(line.split(":", 1) for line in (root.path / "etc/group").read_text().split())
    assert all(groups[name].endswith(":edge-seld") for name in ("audio", "video", "render"))
    settings = load_settings(root.etc / "device.toml")
    assert settings.name == AWKWARD
    assert settings.mqtt_password_file.read_bytes() == PASSWORD
    secret = settings.mqtt_password_file.stat()
    assert (secret.st_mode & 0o777, f"x:{secret.st_gid}:") == (0o640, groups["edge-seld"])
    assert not list(root.state.iterdir())  # So an image holds nothing that is one device's.
    assert anyone_can_read(root.home / "lib/edge/pipeline/listener.py", root)


def test_secrets_and_the_users_text_stay_in_the_settings(root, package):
    assert package.stat().st_mode & 0o777 == 0o600
    private = [PASSWORD, hashlib.md5(PASSWORD).hexdigest().encode(), b"$(id)"]
    files = [path for path in root.path.rglob("*") if path.is_file()]
    holders = [path for path in files if any(text in path.read_bytes() for text in private)]
    assert {path.name for path in holders} == {"device.toml", "mqtt_password_file"}
    assert not any(anyone_can_read(path, root) for path in holders)


def test_a_command_runs_the_packages_code(root):
    # This package has no wheels, so the first library that our code imports is a marker.
    launcher = [sys._base_executable, "-IS", root.path / "usr/bin/edge-run"]
    (root.home / "lib/numpy.py").write_text("raise SystemExit(__file__)")
    result = subprocess.run(launcher, capture_output=True, text=True)
    assert result.stderr.endswith(f"{root.home}/lib/numpy.py\n")


def test_an_upgrade_keeps_what_was_changed_on_the_device(root, tmp_path):
    newer = make(tmp_path, "uma-8", "new")
    (root.etc / "array.toml").write_text("calibrated")
    (root.state / "outbox").write_text("waiting")
    enabling_link(root).unlink()
    assert "Keeping" in root.dpkg("--install", newer)
    assert (root.etc / "array.toml").read_text() == "calibrated"
    assert (root.state / "outbox").read_text() == "waiting"
    assert not enabling_link(root).is_symlink()
    assert load_settings(root.etc / "device.toml").mqtt == "mqtt://gate@new"
    (root.etc / "device.toml").write_text("edited")
    root.dpkg("--install", newer)
    assert (root.etc / "device.toml").read_text() == "edited"


def test_removing_keeps_the_data_and_purging_keeps_nothing(root):
    for made in ("lib/edge/__pycache__/a.pyc", "built/pycuda/a.so"):
        (root.home / made).parent.mkdir(parents=True)
        (root.home / made).touch()
    assert "warning" not in root.dpkg("--remove", "edge-seld")
    assert root.leftovers() == ["etc/edge-seld", "var/lib/edge-seld"]
    root.dpkg("--purge", "edge-seld")
    assert root.leftovers() == []
