"""What is not a source gets no track: glitches, gain steps, reflections, rain and wind."""

import numpy as np
import pytest
from scipy.signal import butter, lfilter

from edge.demo import sounds
from edge.localize.glitches import Glitches
from tests.support.events import DRY, MILD, SQUARE, TETRA, apart_deg, follow, hear, noise_burst
from tools.recipes.localiser_sounds import rain_on_the_housing
from tools.scenes import Room, Source, diffuse_noise, render
from train.synth.room import Outdoors, Wall

PAIR = np.array([(0, -0.05, 0), (0, 0.05, 0)])
ARRAYS = pytest.mark.parametrize("positions", [SQUARE, TETRA, PAIR], ids=["flat", "solid", "pair"])


def quiet(positions, duration_s):
    return diffuse_noise(positions, duration_s * 16000, np.random.default_rng(0)) / 2000


def bang(seed):
    return lfilter([1], [1, -0.7], noise_burst(0.5, seed)) * np.exp(-sounds.seconds(0.5) / 0.08)


def babble(seed, duration_s):
    """Voiced syllables of changing pitch, some with a hiss in front."""
    rng, parts = np.random.default_rng(seed), []
    while sum(map(len, parts)) < duration_s * 16000:
        samples = rng.integers(2000, 5000)
        pitch_hz = np.linspace(*rng.uniform(100, 220, 2), samples)
        vowel = sounds.harmonics(pitch_hz, rng.random(40) ** 2 / np.arange(1, 41))
        hiss = sounds.hiss(rng, rng.choice([0.02, 0.08]))
        parts += [hiss / hiss.std() / 4, vowel / vowel.std() * np.hanning(samples) ** 0.3]
        parts.append(np.zeros(rng.integers(200, 2500)))
    return np.concatenate(parts)[: duration_s * 16000]


@ARRAYS
@pytest.mark.parametrize("glitch", ["pop", "click", "short dropout", "long dropout"])
def test_a_glitch_on_all_channels_is_no_event(positions, glitch, request):
    if positions is PAIR and glitch == "short dropout":
        reason = "so faint a glitch is not muted, and to a pair it is straight ahead"
        request.applymarker(pytest.mark.xfail(reason=reason))
    audio = quiet(positions, 14) + 0.004
    for start in 130 + 16071 * np.arange(13):
        if glitch == "pop":
            audio[start:] += 0.08 * np.exp(-np.arange(len(audio) - start) / 600)[:, None]
        elif glitch == "click":
            audio[start] += 0.3
        else:
            audio[start : start + (24 if glitch == "short dropout" else 2400)] = 0
    assert hear(positions, audio) == []


def test_a_click_does_not_raise_the_level_of_a_sound_that_is_going_on(monkeypatch):
    def loudest_db():
        return max(each["level_db"] for each in hear(SQUARE, audio))

    audio = render(SQUARE, [Source(babble(0, 3), 1, 60, 50)], 5, MILD) / 100
    clean_db = loudest_db()
    audio[40000] += 0.9
    assert loudest_db() == clean_db
    monkeypatch.setattr(Glitches, "mute", lambda *_: None)
    assert loudest_db() > clean_db


@pytest.mark.parametrize("room", [DRY, MILD], ids=["dry", "mild"])
def test_a_real_clap_that_reaches_all_microphones_at_once_is_heard(room):
    [track] = follow(PAIR, render(PAIR, [Source(noise_burst(0.02), 1, 0, 0)], 2, room))
    assert abs(track.azimuth) < 5


def test_a_buzz_straight_ahead_of_a_pair_is_no_run_of_clicks():
    buzz = (np.arange(16000) % 400 == 0).astype(float)
    [track] = follow(PAIR, render(PAIR, [Source(buzz, 1, 0, 0)], 3, DRY))
    assert (track.onset_s, track.offset_s) == pytest.approx((1, 2), abs=0.15)


@ARRAYS
@pytest.mark.parametrize("step_db", [6, 12, 20])
def test_a_step_of_gain_is_no_event_and_leaves_it_listening(positions, step_db):
    fan = Source(lfilter([1], [1, -0.9], noise_burst(18)), 0, -70, gain_db=-36)
    audio = render(positions, [fan, Source(noise_burst(), 15, 40, 0)], 17, Room(0.3, 25))
    audio[: 7 * 16000 + 300] /= 10 ** (step_db / 20)
    [track] = follow(positions, audio)
    assert (track.onset_s, track.azimuth) == (pytest.approx(15, abs=0.1), pytest.approx(40, abs=5))


@ARRAYS
def test_a_sound_of_the_backgrounds_own_colour_is_no_step_of_gain(positions):
    pink = diffuse_noise(np.zeros((1, 3)), 16000, np.random.default_rng(5))[:, 0]
    [track] = follow(positions, render(positions, [Source(pink, 3, 40, 0)], 5, Room(0, 12)))
    assert track.onset_s == pytest.approx(3, abs=0.1)


@pytest.mark.parametrize("positions", [SQUARE, TETRA], ids=["flat", "solid"])
@pytest.mark.parametrize("wall_m", [6, 12, 40])
def test_a_house_fronts_echo_is_no_source(positions, wall_m):
    street = Room(snr_db=35, space=Outdoors([Wall((-wall_m, 0, 0), (1, 0, 0), 0.9)], -40))
    bangs = [Source(bang(n), 1 + 3 * n, 15, 5, distance_m=70) for n in range(3)]
    tracks = follow(positions, render(positions, bangs, 9, street))
    assert [round(each.azimuth / 15) for each in tracks] == [1, 1, 1]


def test_a_second_bang_from_elsewhere_is_no_echo():
    bangs = [Source(bang(0), 1, 15), Source(bang(1), 1.1, 170, gain_db=-3)]
    assert len(follow(TETRA, render(TETRA, bangs, 3, DRY))) == 2


@pytest.mark.parametrize("azimuth", [-50, 35])
def test_the_wall_behind_a_board_is_no_source(azimuth):
    room = Room(0.5, 35, np.array([6, 4.5, 2.8]), 1.1, array_place=(0.03, 0.45))
    talker = Source(babble(1, 8), 1, azimuth, 10, distance_m=2)
    [track] = follow(SQUARE, render(SQUARE, [talker], 10, room))
    assert apart_deg(track.azimuth, azimuth) < 15


def test_two_far_talkers_in_a_hall_are_two_tracks():
    hall = Room(0.8, 25, np.array([16, 12, 5.0]))
    talkers = [Source(babble(n, 10), 1, 120 * n, 5, distance_m=5) for n in range(2)]
    tracks = follow(TETRA, render(TETRA, talkers, 12, hall))
    assert sorted(round(each.azimuth / 30) for each in tracks) == [0, 4]
    assert all(each.offset_s - each.onset_s > 8 for each in tracks)


@pytest.mark.parametrize("positions", [SQUARE, TETRA], ids=["flat", "solid"])
def test_barks_from_thirty_degrees_apart_are_two_tracks(positions):
    barks = [Source(babble(n, 1)[:4000], 1 + n * 0.45, 30 * (n % 2)) for n in range(8)]
    tracks = follow(positions, render(positions, barks, 6, MILD))
    assert [round(each.azimuth / 15) for each in tracks] == [0, 2]


def test_rain_on_the_housing_makes_few_tracks_and_hides_no_bang():
    audio = render(SQUARE, [Source(bang(0), 17, 60)], 20, Room(0.2, 35))
    drops = rain_on_the_housing(SQUARE, len(audio), 30, np.random.default_rng(0))
    tracks = follow(SQUARE, audio + drops * audio[:16000].std() * 50)
    assert len(tracks) <= 4
    heard = [azimuth for each in tracks for t, azimuth in each.azimuths.items() if 17 < t < 17.2]
    assert min(apart_deg(each, 60) for each in heard) < 10


def test_gusts_at_each_microphone_are_no_source():
    rumble = lfilter(*butter(4, 150, fs=16000), np.random.default_rng(0).normal(size=(4, 160000)))
    gusts = np.sin(sounds.seconds(10) * 2 - 3.2).clip(0)
    assert follow(SQUARE, quiet(SQUARE, 10) + (rumble * gusts).T / 10) == []
