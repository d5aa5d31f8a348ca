import pytest

from tests.support.commands import run


@pytest.fixture(scope="session")
def scenes(clips, tmp_path_factory):
    """Four scenes of 15 s for tau-mic, one in each split."""
    folder = tmp_path_factory.mktemp("scenes") / "set"
    result = run("edge-synth", clips, "--array", "tau-mic", "--out", folder, "--minutes", 1)
    assert result.returncode == 0, result.stderr
    return folder
