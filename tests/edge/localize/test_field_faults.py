"""The ways in which detection goes wrong in the field."""

import numpy as np
import pytest

from edge import Listener
from edge.demo import sounds
from firmware_config.array_file import load_array
from tests.support.events import (
    DRY,
    MILD,
    SQUARE,
    TETRA,
    array_of,
    error_deg,
    follow,
    hear,
    noise_burst,
    one_burst,
)
from tools.scenes import Source, diffuse_noise, render

ARRAYS = pytest.mark.parametrize("positions", [SQUARE, TETRA], ids=["flat", "solid"])


@ARRAYS
@pytest.mark.parametrize("own_noise", [0, 0.3])
@pytest.mark.parametrize("kind", ["hiss", "hum"])
def test_the_same_steady_noise_on_all_channels_is_no_event(positions, kind, own_noise):
    rng = np.random.default_rng(0)
    common = rng.standard_normal(60 * 16000)
    if kind == "hum":
        common = sounds.harmonics(np.full(len(common), 50.0), 5 / np.arange(1, 40))
    audio = common[:, None] + own_noise * rng.standard_normal((len(common), 4))
    assert hear(positions, audio * 0.01) == []


@pytest.mark.parametrize("array", [array_of(SQUARE), array_of([(0, 0, 0)]), load_array("ambix")])
@pytest.mark.parametrize("zeros_s", [0, 0.1, 0.3, 1.01])
@pytest.mark.parametrize("kind", ["hiss", "hum"])
def test_steady_noise_after_a_cards_zeros_or_a_mute_is_no_event(array, zeros_s, kind):
    common = (
        noise_burst(8) if kind == "hiss" else sounds.harmonics(np.full(128000, 50.0), np.ones(40))
    )
    own = np.random.default_rng(1).normal(0, 0.1, (128000, array.microphones))
    audio = np.pad(common[:, None] + own, ((int(zeros_s * 16000), 0), (0, 0))) / 100
    audio[-800:] *= np.linspace(1, 0, 800)[:, None]  # A hard cut would be a click.
    with Listener(array) as listener:
        assert listener.process(np.vstack([audio, audio] if zeros_s else [audio])) == []


@pytest.mark.parametrize("positions", [[(0, 0, 0)], [(0, -0.04, 0), (0, 0.04, 0)]])
@pytest.mark.parametrize("zeros_s", [0, 1])
@pytest.mark.parametrize("kind", ["burst", "knock", "siren"])
def test_a_sound_that_begins_like_hum_is_still_heard(positions, zeros_s, kind):
    rng = np.random.default_rng(2)
    sound = noise_burst(1) if kind == "burst" else getattr(sounds, kind)(rng)
    audio = render(positions, [Source(sound, 0, 0, 0)], 5, DRY)
    [track] = follow(positions, np.pad(audio, ((zeros_s * 16000, 0), (0, 0))))
    assert track.onset_s == pytest.approx(zeros_s, abs=0.1)


def test_one_microphone_dates_a_sound_after_the_opening_noise():
    [event] = hear([(0, 0, 0)], one_burst(duration_s=4, onset_s=2)[:, :1])
    assert event["onset"] == pytest.approx(2, abs=0.1)


def test_copies_of_one_channel_give_no_bearing():
    assert hear(TETRA, one_burst(TETRA)[:, [0, 0, 0, 0]]) == []


def test_a_burst_ends_by_itself_in_digital_silence():
    audio = render(SQUARE, [Source(noise_burst(0.5), 1, 0)], 1.6, DRY)
    with Listener(array_of(SQUARE)) as listener:
        messages = listener.process(np.pad(audio, ((0, 32000), (0, 0))))
        assert listener.flush() == []
    assert messages[-1]["phase"] == "end"
    assert messages[-1]["offset"] == pytest.approx(1.5, abs=0.1)


def test_the_end_of_the_stream_ends_an_open_event():
    [event] = hear(SQUARE, render(SQUARE, [Source(noise_burst(3), 1, 0)], 2, MILD))
    assert event["t"] == 2


@ARRAYS
@pytest.mark.parametrize("azimuth", [-135, 10, 77])
@pytest.mark.parametrize("kind", ["click", "tone", "soft tone"])
def test_a_click_and_a_tone_are_located(positions, kind, azimuth):
    tone = np.sin(2 * np.pi * 1000 * sounds.seconds(0.5))
    ramps = np.interp(sounds.seconds(0.5), [0, 0.03, 0.47, 0.5], [0, 1, 1, 0])
    sound = {"click": noise_burst(0.02), "tone": tone, "soft tone": tone * ramps}[kind]
    [event] = hear(positions, render(positions, [Source(sound, 1.013, azimuth, 25)], 3, DRY))
    assert error_deg(event, azimuth, 25) < 10


@pytest.mark.parametrize("onset_s", [0, 2])
@pytest.mark.parametrize("seed", [100, 104])
def test_a_long_siren_stays_open(seed, onset_s):
    siren = sounds.siren(np.random.default_rng(seed), 60)
    [track] = follow(TETRA, render(TETRA, [Source(siren, onset_s, 120)], 66, MILD))
    assert track.azimuth == pytest.approx(120, abs=5)
    assert (track.onset_s, track.offset_s) == pytest.approx((onset_s, onset_s + 60), abs=0.5)


def test_an_hour_of_hiss_is_no_event():
    rng = np.random.default_rng(0)
    with Listener(array_of(SQUARE)) as listener:
        for _ in range(60):
            assert listener.process(rng.standard_normal((960000, 4), np.float32) * 0.02) == []


@ARRAYS
def test_diffuse_noise_and_digital_silence_are_no_event(positions):
    noise = diffuse_noise(positions, 60 * 16000, np.random.default_rng(0)) * 0.05
    assert hear(positions, noise) == []
    assert hear(positions, np.zeros((160000, 4), np.int16)) == []
