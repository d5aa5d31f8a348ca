"""The starter and the segmenter together, on made-up sounds in the situations of the field."""

import numpy as np
import pytest

from edge.demo import sounds
from edge.events.message import ALARMS
from tests.support.events import DRY, MILD, SQUARE, TETRA, apart_deg, hear
from tests.support.voice import voice
from tools.recipes.synthetic.alarms import rush, smoke_alarm
from tools.recipes.synthetic.machines import shot
from tools.scenes import Room, Source, render
from train.synth.room import Outdoors, Wall

ARRAYS = pytest.mark.parametrize("positions", [SQUARE, TETRA], ids=["square", "tetra"])


def shots(onsets_s, azimuth_deg, **options):
    rng = np.random.default_rng(7)
    return [Source(shot(rng)[:16000], each, azimuth_deg, 10, **options) for each in onsets_s]


def named(events, label):
    return [each for each in events if each["label"] == label]


@ARRAYS
def test_shots_behind_a_talker_are_events_of_their_own(positions):
    onsets_s = (4, 9, 14, 19)
    sources = [Source(voice(21), 1, 40, 10), *shots(onsets_s, 47, gain_db=20)]
    events = hear(positions, render(positions, sources, 23, MILD))
    found = [each["onset"] for each in named(events, "gunshot")]
    assert sum(any(abs(each - true) < 0.3 for each in found) for true in onsets_s) >= 3
    assert len(found) <= 4
    assert named(events, "speech")


@ARRAYS
def test_talk_ends_when_it_stops_though_a_fan_goes_on_from_there(positions):
    fan = rush(np.random.default_rng(0), 14 * sounds.RATE_HZ, 0.8, 0.9)
    sources = [Source(voice(5), 1, -70), Source(fan, 3, -70, gain_db=-10)]
    talk, rest = hear(positions, render(positions, sources, 18, Room(snr_db=35)))
    assert (talk["label"], rest["label"]) == ("speech", "unknown")
    # The voice stops at 6 s. Being made up, it may pass for other sound once the fan is on.
    assert 3 < talk["offset"] < 8
    assert rest["offset"] > 16


@ARRAYS
def test_a_shots_echo_from_a_house_front_is_no_further_shot(positions):
    street = Room(snr_db=35, space=Outdoors([Wall((-10, 0, 0), (1, 0, 0), 0.7)], -40))
    audio = render(positions, shots((1, 6, 11), 15, distance_m=70), 14, street)
    found = named(hear(positions, audio), "gunshot")
    assert 2 <= len(found) <= 3
    assert all(apart_deg(each["azimuth"], 15) < 20 for each in found)


@ARRAYS
def test_noise_that_rushes_past_is_no_alarm(positions):
    passing = Source(sounds.hiss(np.random.default_rng(0), 4), 1, 0, 10, speed_deg_s=90)
    events = hear(positions, render(positions, [passing], 7, DRY))
    assert 1 <= len(events) <= 2
    assert not {each["label"] for each in events} & set(ALARMS)


def test_a_smoke_alarm_is_named_on_an_array_too_wide_to_place_it():
    positions, alarm = SQUARE * 16, smoke_alarm(np.random.default_rng(1))
    events = hear(positions, render(positions, [Source(alarm, 1, 100, distance_m=2.5)], 8, MILD))
    assert named(events, "smoke_alarm")
    assert all(each["azimuth"] is None or apart_deg(each["azimuth"], 100) < 20 for each in events)
