"""Sounds that go on: steady, slowly rising, moving, with no direction, or there from the start."""

import numpy as np
import pytest
from scipy.signal import lfilter

from edge import Listener
from edge.demo import sounds
from edge.inference.bundle import load_bundle
from tests.support.events import (
    DRY,
    MILD,
    SQUARE,
    TETRA,
    apart_deg,
    array_of,
    ends,
    follow,
    hear,
    noise_burst,
)
from tools.recipes.localiser_scenes import Scene
from tools.recipes.localiser_sounds import faded
from tools.recipes.tracked_scene import TrackedScene
from tools.scenes import Room, Source, diffuse_noise, render
from train.synth.room import Outdoors

ARRAYS = pytest.mark.parametrize("positions", [SQUARE, TETRA], ids=["flat", "solid"])
OPEN_AIR = Room(snr_db=22, space=Outdoors([], scatter_db=-40))
PAIR = np.array([(0, -0.05, 0), (0, 0.05, 0)])


def fan(duration_s, seed=0):
    return lfilter([1], [1, -0.9], noise_burst(duration_s, seed))


def motor(duration_s, pitch_hz, overtones):
    return sounds.harmonics(np.full(int(duration_s * 16000), pitch_hz), 1 / np.arange(1, overtones))


def tone(hz, duration_s):
    return faded(np.sin(2 * np.pi * hz * sounds.seconds(duration_s)), 320)


@ARRAYS
@pytest.mark.parametrize("onset_s", [0, 2])
@pytest.mark.parametrize("sound", [fan(15), motor(15, 470.0, 9)], ids=["fan", "horn"])
def test_a_steady_sound_is_one_track_until_it_stops(positions, sound, onset_s):
    [track] = follow(positions, render(positions, [Source(sound, onset_s, 70)], 21, Room(0.2, 30)))
    assert (track.onset_s, track.offset_s) == pytest.approx((onset_s, onset_s + 15), abs=0.4)
    assert apart_deg(track.azimuth, 70) < 15


def test_a_fan_becomes_background_after_two_minutes_and_stays_so():
    knock = sounds.knock(np.random.default_rng(1))
    sources = [Source(fan(140), 1, -100, gain_db=-8), Source(knock, 135, 30, gain_db=3)]
    never = dict.fromkeys(load_bundle().manifest.classes, 1.0)
    steady, later = hear(SQUARE, render(SQUARE, sources, 140, MILD), thresholds=never)
    assert (steady["ended_by"], steady["offset"]) == ("background", pytest.approx(121, abs=1))
    assert (later["onset"], later["azimuth"]) == (
        pytest.approx(135, abs=0.15),
        pytest.approx(30, abs=10),
    )


def test_a_steady_sound_is_found_again_after_a_gap_in_the_stream():
    scene = TrackedScene(
        Scene(array_of(TETRA), render(TETRA, [Source(fan(12), 1, 70)], 12, MILD), [])
    )
    for _ in scene.run():
        if round(scene.now_s, 3) == 9.6:
            scene.tracker.interrupt()
    [track] = scene.tracker.sources
    assert track.age_blocks * 0.064 < 2.5


def test_three_steady_sounds_give_the_faintest_ones_place_to_a_new_sound():
    sources = [
        Source(motor(14, 290.0 + 77 * n, 20), 1 + n, 100 * n, gain_db=-2 * n) for n in range(3)
    ]
    sources.append(Source(noise_burst(0.3), 11, -80))
    tracks = follow(TETRA, render(TETRA, sources, 15, DRY))
    assert [round(each.azimuth, -1) for each in tracks] == [0, 100, -160, -80]
    assert [each.offset_s > 14 for each in tracks] == [True, True, False, False]
    assert tracks[3].confirmed_s < 11.2


@ARRAYS
@pytest.mark.parametrize("azimuth", [48, 100, -120])
def test_a_bang_amid_steady_sound_from_two_places_is_heard_at_once(positions, azimuth):
    bang = noise_burst(0.3, 5) * np.exp(-sounds.seconds(0.3) / 0.05)
    sources = [Source(fan(9), 0, 40), Source(fan(9, 1), 0, 170, gain_db=-6)]
    audio = render(positions, [*sources, Source(bang, 7, azimuth, gain_db=8)], 9, MILD)
    heard = [
        a for each in follow(positions, audio) for t, a in each.azimuths.items() if 7 < t < 7.2
    ]
    assert min(apart_deg(each, azimuth) for each in heard) < 15


@ARRAYS
def test_an_engine_that_creeps_up_is_followed(positions):
    engine = motor(34, 52.0, 50) / 2 + noise_burst(34) / 4
    engine *= 10 ** (np.minimum(sounds.seconds(34) - 30, 0) / 20)  # 1 dB a second
    [track] = follow(
        positions, render(positions, [Source(engine, 1, -40, gain_db=-3)], 35, OPEN_AIR)
    )
    assert track.confirmed_s < 24  # When it is 15 dB above the background.
    assert track.offset_s > 34.5
    assert apart_deg(track.azimuth, -40) < 5


@ARRAYS
@pytest.mark.parametrize(("speed", "duration_s"), [(-18, 12), (90, 4)])
def test_steady_noise_is_followed_as_it_moves(positions, speed, duration_s):
    source = Source(fan(duration_s), 1, 10, distance_m=30, speed_deg_s=speed)
    [track] = follow(positions, render(positions, [source], duration_s + 3, OPEN_AIR))
    errors = [apart_deg(azimuth, 10 + speed * (t - 1)) for t, azimuth in track.azimuths.items()]
    assert np.percentile(errors, 90) < 12
    assert track.offset_s == pytest.approx(1 + duration_s, abs=0.2)


def test_a_track_ends_with_its_sound_though_the_background_has_risen_meanwhile():
    audio = render(SQUARE, [Source(sounds.siren(np.random.default_rng(0), 12), 1, 50)], 22, MILD)
    swell = np.interp(sounds.seconds(22), [2, 12], [0, 0.02])[:, None]
    audio += diffuse_noise(SQUARE, len(audio), np.random.default_rng(1)) * swell
    [track] = follow(SQUARE, audio)
    assert track.offset_s == pytest.approx(13, abs=0.5)


@pytest.mark.parametrize(("scale", "hz"), [(13, 3100), (20, 3200), (1, 80), (1, 130)])
def test_a_tone_that_the_array_cannot_place_is_an_event_with_no_wrong_bearing(scale, hz):
    beeps = [Source(tone(hz, 0.5), 2 + n, 100, distance_m=2.4) for n in range(3)]
    events = hear(SQUARE * scale, render(SQUARE * scale, beeps, 7, Room(0.3, 35)))
    assert (events[0]["onset"], events[-1]["offset"]) == pytest.approx((2, 4.6), abs=0.3)
    assert all(each["azimuth"] is None or apart_deg(each["azimuth"], 100) < 20 for each in events)


def test_a_sound_from_all_sides_has_null_angles_and_lasts_beside_a_located_one():
    audio = render(TETRA, [Source(noise_burst(0.5), 6, 60)], 14, Room(0.2, 35))
    time_s = sounds.seconds(14)[:, None]
    phases = np.random.default_rng(0).uniform(0, 2 * np.pi, 4)
    audio += (
        0.2
        * np.sin(2 * np.pi * 70 * time_s + phases / 20)
        * np.interp(time_s, [2, 2.05, 11.95, 12], [0, 1, 1, 0])
    )
    with Listener(array_of(TETRA)) as listener:
        drone, burst = ends(listener.process(audio) + listener.flush())
    assert (drone["azimuth"], drone["elevation"]) == (None, None)
    assert (drone["onset"], drone["offset"]) == pytest.approx((2, 12), abs=0.3)
    assert apart_deg(burst["azimuth"], 60) < 5


@pytest.mark.parametrize("positions", [PAIR, SQUARE], ids=["pair", "flat"])
def test_faint_syllables_are_found_as_often_at_the_start_as_after_a_lead_in(positions):
    found = {0.25: 0, 4: 0}
    for seed in range(10):
        syllable = motor(0.3, 150.0 + 15 * seed, 14) * np.hanning(4800)
        audio = render(positions, [Source(syllable, 4, 30, 0)], 5, Room(0.2, 3), seed)
        for lead_s in found:
            tracks = follow(positions, audio[int((4 - lead_s) * 16000) :])
            found[lead_s] += any(apart_deg(each.azimuth, 30) < 20 for each in tracks)
    assert found[0.25] >= found[4] - 1 >= 6
