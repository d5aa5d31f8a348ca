from importlib.metadata import distribution

import pytest

from tests.support.commands import run

PROJECT = distribution("edge-seld")


@pytest.mark.parametrize("name", sorted(PROJECT.entry_points.names))
def test_every_command_gives_its_version(name):
    assert run(name, "--version").stdout == f"edge-seld {PROJECT.version}\n"
