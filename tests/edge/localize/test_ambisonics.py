import numpy as np
import pytest
from scipy.signal import fftconvolve

from edge import Listener
from edge.demo import sounds
from firmware_config.geometry import unit_vector
from tests.support.events import ends, error_deg

DIFFUSE = np.array([1, *[3**-0.5] * 3])  # The level of sound from all sides, in W, X, Y and Z.


def encode(sources, duration_s, rng):
    """W, X, Y, Z with SN3D gains, in a room whose echo is 6 dB below the direct sound."""
    audio = rng.normal(0, 0.05, (duration_s * 16000, 4)) * DIFFUSE
    for sound, onset_s, azimuth, elevation in sources:
        response = rng.standard_normal((4800, 4)) * DIFFUSE * np.logspace(0, -3, 4800)[:, None]
        response[:80] = 0
        response /= 2 * np.linalg.norm(response[:, 0])
        response[0] = [1, *unit_vector(azimuth, elevation)]
        wet = fftconvolve(sound[:, None] / sound.std(), response, axes=0)
        audio[int(onset_s * 16000) :][: len(wet)] += wet
    return audio / np.abs(audio).max() / 2


@pytest.mark.parametrize("preset", ["ambix", "fuma"])
def test_each_convention_names_and_locates(preset):
    rng = np.random.default_rng(3)
    sources = [
        (sounds.knock(rng), 1, 130, -25),
        (sounds.siren(rng), 4, -60, 35),
        (sounds.hiss(rng), 4.6, 20, 0),
    ]
    wxyz = encode(sources, 60, rng)
    audio = wxyz[:, [0, 2, 3, 1]] if preset == "ambix" else wxyz * [0.5**0.5, 1, 1, 1]
    with Listener(preset) as listener:
        events = ends(listener.process(audio) + listener.flush())
    assert [each["label"] for each in events] == ["knock", "siren", "unknown"]
    for event, (_, _, azimuth, elevation) in zip(events, sources, strict=True):
        assert error_deg(event, azimuth, elevation) < 8
        assert event["ambiguity"] == "none"
