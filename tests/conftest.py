import os
from functools import partial

import numpy as np
import pytest
import soundfile
from hypothesis import settings

from edge.demo import sounds
from tests.support.broker import Mosquitto
from tests.support.card import build_card, load_card
from tests.support.commands import run
from tests.support.events import SQUARE, one_burst

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=12)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """One worker takes a whole file, and one all the tests that share a trained model."""
    for item in items:
        shared = {"trained_run", "scenes"} & set(item.fixturenames)
        item.add_marker(pytest.mark.xdist_group("trained" if shared else str(item.path)))


@pytest.fixture(autouse=True)
def _own_state_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))


@pytest.fixture(autouse=True, scope="session")
def _own_cache_folder(tmp_path_factory):
    import matplotlib.font_manager

    os.environ["MPLCONFIGDIR"] = matplotlib.get_cachedir()
    os.environ["XDG_CACHE_HOME"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture
def square_file(tmp_path):
    path = tmp_path / "square.toml"
    path.write_text(f"positions_m = {SQUARE.round(4).tolist()}\n")
    return path


@pytest.fixture
def burst_file(tmp_path):
    soundfile.write(tmp_path / "burst.wav", one_burst(), 16000)
    return tmp_path / "burst.wav"


@pytest.fixture
def broker(tmp_path):
    mosquitto = Mosquitto(tmp_path)
    yield mosquitto
    mosquitto.close()


@pytest.fixture(scope="session")
def card_library(tmp_path_factory):
    return build_card(tmp_path_factory.mktemp("card"))


@pytest.fixture
def card(card_library, tmp_path):
    """Load the test card, and return the environment in which it is `alsa:mic`."""
    return partial(load_card, card_library, tmp_path)


@pytest.fixture(scope="session")
def clips(tmp_path_factory):
    """Three kinds of synthetic sound, stored as untidily as people store clips."""
    root, rng = tmp_path_factory.mktemp("clips"), np.random.default_rng(0)
    for name, make in (
        ("sirène", sounds.siren),
        ("door knock", sounds.knock),
        ("hiss", sounds.hiss),
    ):
        (root / name).mkdir()
        (root / name / "notes.txt").write_text("not audio")
        (root / name / "dump.raw").write_bytes(bytes(64))
        for number in range(8):
            sound = np.pad(make(rng), 20000)
            stereo = np.outer(sound / np.ptp(sound), [0.8, -0.8])
            soundfile.write(root / name / f"clip {number}.flac", stereo, 16000)
    return root


@pytest.fixture(scope="session")
def trained_run(clips, tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    # A budget of steps, since a busy machine would learn too little in one of time.
    script = (
        "from train import command, fit; from train.clips import task; "
        "task.Budget = lambda _: fit.Budget(steps=60); command.main()"
    )
    arguments = [clips, "--model", "causal", "--classes", "sirène,door knock", "--out", folder]
    result = run("python", "-c", script, *arguments)
    assert result.returncode == 0, result.stderr
    return folder


@pytest.fixture(scope="session")
def exported_bundle(trained_run, tmp_path_factory):
    folder = tmp_path_factory.mktemp("export") / "bundle"
    result = run("edge-export", trained_run, "--out", folder)
    assert result.returncode == 0, result.stderr
    return folder
