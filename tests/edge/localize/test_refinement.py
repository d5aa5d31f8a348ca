"""The fitted correction of a track's direction, and the tool that fits it."""

import json

import numpy as np
import pytest
import soundfile
import torch
from scipy.signal import butter, lfilter

from edge.localize.refinement import WEIGHTS_PATH
from tests.support.events import DRY, MILD, SQUARE, TETRA, error_deg, hear, noise_burst
from tools import fit_gauge
from tools.gauge_replay import Batch, fit, replay
from tools.scenes import Room, Source, render


def thud(seed):
    """Bass, in which a small array hears echo almost as it does a source overhead."""
    return lfilter(*butter(4, 1500, fs=16000), noise_burst(0.3, seed))


def test_a_flat_array_takes_little_of_an_echo_for_height():
    sources = [Source(thud(n), 1 + 3 * n, 70 * n - 170, 20, distance_m=2) for n in range(5)]
    events = hear(SQUARE, render(SQUARE, sources, 16, Room(0.6, 15)))
    # The delays as they are measured put these at about 50 degrees.
    assert all(min(error_deg(e, each.azimuth_deg, 20) for e in events) < 15 for each in sources)


@pytest.mark.parametrize("elevation", [0, 10, 40, 70])
def test_a_flat_array_favours_no_height_when_the_sound_is_clear(elevation):
    [event] = hear(SQUARE, render(SQUARE, [Source(noise_burst(), 1, 60, elevation)], 3, DRY))
    assert error_deg(event, 60, elevation) < (2 if elevation else 5)


@pytest.fixture(params=[SQUARE, TETRA], ids=["flat", "solid"])
def recorded(request, tmp_path, monkeypatch):
    """A thud as the fit records it, but with every bin kept, and the tracker's own error."""
    monkeypatch.setattr(fit_gauge, "_MOST_BOOST", 1e9)
    monkeypatch.setattr(fit_gauge, "_BINS_KEPT", 1e9)
    monkeypatch.setattr("edge.localize.track._LEVEL_BLUR", 0)
    source, wav = Source(thud(0), 1, 60, 20), tmp_path / "array_mild_0.wav"
    audio = render(request.param, [source], 3, MILD)
    soundfile.write(wav, audio, 16000)
    wav.with_suffix(".json").write_text(json.dumps([source.truth()]))
    (tmp_path / "array.toml").write_text(f"positions_m = {request.param.tolist()}")
    [event] = hear(request.param, audio)
    return fit_gauge.record(wav), error_deg(event, 60, 20)


def test_the_fit_replays_what_the_tracker_does_and_improves_on_it(recorded):
    events, tracked_deg = recorded
    with np.load(WEIGHTS_PATH) as weights:
        shipped = [weights["hidden"], weights["output"]]
    before, after = (
        replay(Batch(events), *map(torch.tensor, each)).item()
        for each in (shipped, fit(events, 60))
    )
    assert before == pytest.approx(tracked_deg, abs=0.15)
    assert after < before
