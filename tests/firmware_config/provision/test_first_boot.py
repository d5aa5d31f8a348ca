import os
import shutil

import pytest

from firmware_config.errors import EdgeError
from firmware_config.provision.identity import device_name
from firmware_config.provision.native import build_pyalsaaudio, build_pycuda
from firmware_config.provision.power import set_power_mode
from firmware_config.settings import Settings

MODES = """# < POWER_MODEL ID=9 NAME=7W >
< POWER_MODEL ID=0 NAME=15W >
CPU_ONLINE CORE_0 1
< POWER_MODEL ID=1 NAME=7W >
< POWER_MODEL ID=2 NAME=MAXN_SUPER >
"""
NVPMODEL = """#!/bin/sh
[ "$1" = -q ] && printf 'NV Power Mode: 15W\\n0\\n' && exit
[ "$2" = 2 ] && read answer && echo "reboot? $answer" && exit 234
echo "$@" > "$0.asked"
"""
SETUP = """import pathlib, sys
built = pathlib.Path(sys.argv[2].partition("=")[2])
built.mkdir()
(built / "module").write_text(pathlib.Path("siteconf.py").read_text())
"""


def name_on(board, serial=None, stem="gate"):
    board.mkdir(exist_ok=True)
    if serial:
        (board / "serial").write_bytes(serial)
    return device_name(stem, board / "name", board / "state", board / "serial")


def test_a_clone_of_a_used_card_takes_its_own_boards_name(tmp_path):
    assert name_on(tmp_path / "a", b"1421622012345\0") == "gate-1421622012345"
    shutil.copytree(tmp_path / "a", tmp_path / "b")
    assert name_on(tmp_path / "b", b"1421622054321\0") == "gate-1421622054321"


@pytest.mark.parametrize("serial", [None, b"0000000000000\0"])
def test_without_a_serial_number_names_differ_and_last(tmp_path, serial):
    first, second, again = (name_on(tmp_path / board, serial) for board in "aba")
    assert first == again != second


def test_the_longest_stem_and_an_odd_serial_make_a_valid_name(tmp_path):
    assert Settings(name=name_on(tmp_path, b"a/#\xff" * 40, "x" * 64)).name.endswith("-" + "a" * 20)


def test_a_chosen_name_is_used_as_it_is(tmp_path):
    (tmp_path / "name").write_text("porch\n")
    assert name_on(tmp_path, b"1") == "porch"


@pytest.fixture
def modes(tmp_path, monkeypatch):
    """nvpmodel is a stand-in, written from transcripts of the real one."""
    (tmp_path / "nvpmodel").write_text(NVPMODEL)
    (tmp_path / "nvpmodel").chmod(0o755)
    (tmp_path / "nvpmodel.conf").write_text(MODES)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    return tmp_path / "nvpmodel.conf"


@pytest.mark.parametrize(("mode", "asked"), [("7w", ["-m 1\n"]), (1, ["-m 1\n"]), ("15W", [])])
def test_a_power_mode_is_looked_up_and_set_if_it_differs(modes, mode, asked):
    set_power_mode(mode, modes)
    assert [path.read_text() for path in modes.parent.glob("*.asked")] == asked


@pytest.mark.parametrize(
    ("mode", "message"),
    [("1; reboot", "use one of 15W, 7W, MAXN_SUPER"), (2, "sudo nvpmodel -m 2\n  reboot\\? no")],
)
def test_a_power_mode_that_cannot_be_set_says_what_to_do(modes, mode, message):
    with pytest.raises(EdgeError, match=message):
        set_power_mode(mode, modes)


def pack_source(home, name, setup):
    (home / name).mkdir()
    (home / name / "setup.py").write_text(setup)
    shutil.make_archive(home / "sources" / name, "gztar", home, name)


def test_pycuda_waits_for_a_toolkit_and_is_built_once_for_each(tmp_path):
    pack_source(tmp_path, "pycuda-1", SETUP)
    cuda = tmp_path / "cuda"
    assert not build_pycuda(tmp_path, cuda)
    for toolkit in (tmp_path / "cuda-12.6", tmp_path / "cuda-13.0"):
        (toolkit / "include").mkdir(parents=True)
        (toolkit / "include/cuda.h").touch()
        cuda.unlink(missing_ok=True)
        cuda.symlink_to(toolkit)
        assert [build_pycuda(tmp_path, cuda) for _ in range(2)] == [True, False]
        assert str(toolkit) in (tmp_path / "built/pycuda/module").read_text()


def test_a_failed_build_shows_its_output_and_leaves_the_last_one(tmp_path):
    pack_source(tmp_path, "pyalsaaudio-1", SETUP)
    build_pyalsaaudio(tmp_path)
    (tmp_path / "sources/pyalsaaudio-1.tar.gz").unlink()
    pack_source(tmp_path, "pyalsaaudio-2", "raise SystemExit('no asoundlib.h')")
    with pytest.raises(EdgeError, match="no asoundlib"):
        build_pyalsaaudio(tmp_path)
    assert (tmp_path / "built/pyalsaaudio/module").exists()
