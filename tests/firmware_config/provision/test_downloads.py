import zipfile

import pytest
from packaging.requirements import Requirement

from firmware_config.errors import EdgeError
from firmware_config.provision.downloads import install_wheels
from firmware_config.provision.layout import JETPACKS


@pytest.fixture
def publish(tmp_path, monkeypatch):
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path))

    def wheel(name, tag, *requirements):
        needs = "".join(f"Requires-Dist: {each}\n" for each in requirements)
        with zipfile.ZipFile(tmp_path / f"{name}-1-{tag}.whl", "w") as file:
            about = f"Metadata-Version: 2.1\nName: {name}\nVersion: 1\n{needs}"
            file.writestr(f"{name}-1.dist-info/METADATA", about)
            file.writestr(f"{name}-1.dist-info/WHEEL", "Wheel-Version: 1.0\n")
            file.writestr(f"{name}-1.dist-info/RECORD", "")
            file.writestr(f"{name}.py", tag)

    return wheel


def test_wheels_and_their_needs_are_chosen_for_the_device(publish, tmp_path):
    on_the_device = "python_version == '3.10' and platform_machine == 'aarch64'"
    publish("top", "py3-none-any", f"backport; {on_the_device}", "absent; extra == 'more'")
    right = "cp310-cp310-manylinux_2_28_aarch64"
    for tag in (right, right.replace("310", "311"), right.replace("2_28", "2_39")):
        publish("backport", tag)
    install_wheels([Requirement("top")], JETPACKS[6], tmp_path / "lib")
    assert (tmp_path / "lib/backport.py").read_text() == right


def test_a_failed_download_says_what_is_missing(publish, tmp_path):
    with pytest.raises(EdgeError, match=r"(?s)could not fetch.*absent"):
        install_wheels([Requirement("absent")], JETPACKS[6], tmp_path / "lib")
