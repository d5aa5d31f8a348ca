"""The fitted correction of a track's direction, and the recipe that fits both perceptrons."""

import numpy as np
import pytest
import soundfile
import torch
from scipy.signal import butter, lfilter

from edge.localize import confirmation, refinement
from edge.localize.refinement import WEIGHTS_PATH
from firmware_config.geometry import angle_deg
from tests.support.events import DRY, MILD, SQUARE, TETRA, array_of, error_deg, hear, noise_burst
from tools.recipes import localiser, refinement_recorder
from tools.recipes.fit_refinement import Batch, fit, replay
from tools.recipes.localiser_scenes import Scene
from tools.recipes.tracked_scene import TrackedScene
from tools.scenes import Room, Source, render


def thud(seed):
    """Bass, in which a small array hears echo almost as it does a source overhead."""
    return lfilter(*butter(4, 1500, fs=16000), noise_burst(0.3, seed))


def test_a_flat_array_takes_little_of_an_echo_for_height():
    sources = [Source(thud(n), 1 + 3 * n, 70 * n - 170, 20, distance_m=2) for n in range(5)]
    events = hear(SQUARE, render(SQUARE, sources, 16, Room(0.6, 15)))
    # The delays as they are measured put these at about 50 degrees.
    assert np.mean([min(error_deg(e, s.azimuth_deg, 20) for e in events) for s in sources]) < 12


@pytest.mark.parametrize("elevation", [0, 10, 40, 70])
def test_a_flat_array_favours_no_height_when_the_sound_is_clear(elevation):
    [event] = hear(SQUARE, render(SQUARE, [Source(noise_burst(), 1, 60, elevation)], 3, DRY))
    assert error_deg(event, 60, elevation) < (2 if elevation else 5)


@pytest.fixture(params=[SQUARE, TETRA], ids=["flat", "solid"])
def recorded(request, monkeypatch):
    """A thud as the fit records it, but with every bin kept, and the tracker's own error."""
    monkeypatch.setattr(refinement_recorder, "_MOST_BOOST", 1e9)
    monkeypatch.setattr(refinement_recorder, "_BINS_KEPT", 1e9)
    monkeypatch.setattr("edge.localize.track._LEVEL_BLUR", 0)
    sources = [Source(thud(0), 1, 60, 20)]
    audio = render(request.param, sources, 2, MILD)
    scene = TrackedScene(Scene(array_of(request.param), audio, sources))
    recorder = refinement_recorder.Recorder(scene)
    list(scene.run())
    [track] = scene.tracker.sources
    return recorder.events(), angle_deg(track.direction, sources[0].direction(0))


def test_the_fit_replays_what_the_tracker_does_and_improves_on_it(recorded):
    events, tracked_deg = recorded
    with np.load(WEIGHTS_PATH) as weights:
        shipped = [weights["hidden"], weights["output"]]
    before, after = (
        replay(Batch(events), *map(torch.tensor, each)).item()
        for each in (shipped, fit(events, 60))
    )
    assert before == pytest.approx(tracked_deg, abs=0.5)
    assert after < before


def test_the_recipe_writes_weights_that_the_tracker_can_use(tmp_path, monkeypatch):
    for name in ("sounds/speech", "sounds/ambience", "sounds/dog", "sounds/rain", "rooms"):
        (tmp_path / name).mkdir(parents=True)
        soundfile.write(tmp_path / name / "0.wav", thud(0) * np.logspace(-1, -3, 4800), 16000)
    shipped = {}
    for module in (confirmation, refinement):
        shipped[module] = dict(np.load(module.WEIGHTS_PATH))
        monkeypatch.setattr(module, "WEIGHTS_PATH", tmp_path / module.WEIGHTS_PATH.name)
        np.savez(module.WEIGHTS_PATH, **shipped[module])
    monkeypatch.setattr(localiser, "_CONFIRMATION_STEPS", 50000)
    localiser.fit_localiser([tmp_path / "sounds"], tmp_path / "rooms", scale=0.002)
    for module, before in shipped.items():
        with np.load(module.WEIGHTS_PATH) as after:
            assert after["hidden"].shape == before["hidden"].shape
            assert not np.allclose(after["hidden"], before["hidden"])
    events = hear(TETRA, render(TETRA, [Source(noise_burst(), 1, 60)], 3, DRY))
    assert min(error_deg(each, 60, 20) for each in events) < 5
