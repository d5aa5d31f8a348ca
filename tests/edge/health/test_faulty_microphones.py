"""A microphone that dies, turns to noise or clips is left out, and taken back when it heals."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import resample_poly

from edge import Listener
from tests.support.events import (
    DRY,
    MILD,
    TETRA,
    array_of,
    ends,
    error_deg,
    noise_burst,
    one_burst,
    without_identity,
)
from tests.support.health import AZIMUTHS, RATE_HZ, RING, noise, ring_scene, unwell, watch
from tools.scenes import Source, render

FAULTS = {
    "zeros": ("dead", lambda x: 0 * x),
    "stuck at the rail": ("dead", lambda x: 0 * x + 1),
    "not a number": ("dead", lambda x: np.nan * x),
    "faint hiss": ("dead", lambda x: noise(len(x)) * 3e-5),
    "hiss as loud as the room": ("incoherent", lambda x: noise(len(x)) * ring_scene()[:999].std()),
    "loud noise": ("incoherent", lambda x: noise(len(x)) * 0.1),
    "added noise": ("incoherent", lambda x: x + noise(len(x)) * x.std()),
    "another room": ("incoherent", lambda x: np.roll(x, 2000)),
    "too much gain": ("clipping", lambda x: (x * 40).clip(-1, 1)),
}


def broken(audio, channel, fault, from_s=0, to_s=99):
    audio, stretch = audio.copy(), slice(round(from_s * RATE_HZ), round(to_s * RATE_HZ))
    audio[stretch, channel] = FAULTS[fault][1](audio[stretch, channel])
    return audio


@pytest.mark.parametrize(
    ("fault", "from_s"),
    [*((each, 3.3) for each in FAULTS), ("zeros", 0), ("loud noise", 0), ("another room", 0)],
)
def test_one_of_six_is_reported_within_5_s_and_costs_no_event(fault, from_s):
    watched = watch(array_of(RING), broken(ring_scene(), 2, fault, from_s))
    health = watched.at(from_s + 4.75)
    assert unwell(health) == {2: FAULTS[fault][0]}
    assert "channel 2" in health.fault
    assert not health.microphones[2].in_use
    assert watched.ever_left_out() == {2}
    for event, azimuth in zip(ends(watched.messages), AZIMUTHS, strict=True):
        assert error_deg(event, azimuth, 20) < 6


@pytest.mark.parametrize("fault", ["zeros", "faint hiss", "another room", "too much gain"])
def test_it_is_taken_back_when_it_heals(fault):
    watched = watch(array_of(RING), broken(ring_scene()[: 11 * RATE_HZ], 4, fault, 2, 7))
    assert watched.at(1.75).fault is None
    assert not watched.at(7).microphones[4].in_use
    assert watched.at(11).fault is None
    assert watched.at(11).microphones[4].in_use


def test_one_that_keeps_failing_waits_longer_each_time():
    audio = np.tile(ring_scene()[:RATE_HZ], (30, 1))
    audio[np.arange(len(audio)) % (5 * RATE_HZ) < RATE_HZ // 2, 1] = 0
    watched = watch(array_of(RING), audio)
    assert watched.at(4).fault is None
    assert unwell(watched.at(24)) == unwell(watched.at(29)) == {1: "dead"}


def test_a_dead_microphones_hiss_does_not_pass_for_healing_in_a_quiet_room():
    audio = render(RING, [Source(noise_burst(1), 1, 40)], 12, DRY)
    audio[round(2.2 * RATE_HZ) :] = audio[:RATE_HZ] = audio[:, 3] = 0
    watched = watch(array_of(RING), audio + noise(audio.shape) * 1e-4)
    assert watched.at(0.75).fault is None
    assert unwell(watched.at(2)) == unwell(watched.at(12)) == {3: "dead"}


def test_two_of_six_at_once():
    audio = broken(broken(ring_scene(), 0, "zeros"), 3, "hiss as loud as the room")
    watched = watch(array_of(RING), audio)
    assert unwell(watched.at(5)) == {0: "dead", 3: "incoherent"}
    assert [round(e["azimuth"], -1) for e in ends(watched.messages)] == list(AZIMUTHS)


def test_one_of_six_on_a_wide_array_in_a_room_with_no_noise_to_go_by():
    wide = RING * 6
    audio = render(wide, [Source(noise_burst(4), 1, 70)], 5, MILD)
    audio[:, 5] = noise(len(audio)) * audio.std(axis=1).clip(max=audio.std())
    assert unwell(watch(array_of(wide), audio).at(5)) == {5: "incoherent"}


@pytest.mark.parametrize("fault", ["zeros", "loud noise"])
def test_an_open_event_outlasts_the_loss_and_the_return(fault):
    audio = render(RING, [Source(noise_burst(4.5), 1, 70)], 7, MILD)
    watched = watch(array_of(RING), broken(audio * 0.1, 0, fault, 1.4, 2))
    assert watched.ever_left_out() == {0}
    assert watched.at(5.25).fault is None
    [event] = ends(watched.messages)
    assert (event["onset"], event["offset"]) == pytest.approx((1, 5.5), abs=0.3)
    assert error_deg(event, 70, 20) < 5


def test_a_solid_array_that_becomes_flat_says_so_and_keeps_the_side_that_it_knew():
    audio = render(TETRA, [Source(noise_burst(3), 1, 45, -30)], 5, DRY)
    for channel in range(4):
        watched = watch(array_of(TETRA), broken(audio, channel, "zeros", 2))
        assert (watched.at(1.75).ambiguity, watched.at(2.5).ambiguity) == ("none", "up_down")
        [event] = ends(watched.messages)
        told = [each["t"] for each in watched.messages if each["ambiguity"] == "up_down"]
        assert 2 < told[0] < 2.25
        assert error_deg(event, 45, -30) < 10


def test_a_direction_found_by_a_line_is_not_passed_off_as_certain_after_healing():
    triangle = RING[::2]
    audio = render(triangle, [Source(noise_burst(5), 1, -150)], 7, DRY)
    messages = watch(array_of(triangle), broken(audio, 0, "zeros", 0, 1.5)).messages
    assert ends(messages)[0]["ambiguity"] == "cone"
    certain = [each for each in messages if each["ambiguity"] == "up_down"]
    assert certain
    assert all(error_deg(each, -150, 20) < 10 for each in certain)


def test_the_survivor_of_a_pair_still_reports_sounds():
    watched = watch(array_of(RING[:2]), broken(one_burst(RING[:2]), 0, "faint hiss"))
    assert "no directions" in watched.at(3).fault
    assert [each["azimuth"] for each in ends(watched.messages)] == [None]


@pytest.mark.parametrize(("channel", "fault"), [(0, "zeros"), (2, "loud noise")])
def test_an_ambisonic_channel_is_reported_but_cannot_be_left_out(channel, fault):
    audio = noise((RATE_HZ, 4)) * [0.01, 0.006, 0.006, 0.006]
    watched = watch("ambix", broken(audio, channel, fault))
    assert unwell(watched.at(1)) == {channel: FAULTS[fault][0]}
    assert not watched.ever_left_out()


@pytest.mark.parametrize(
    ("preset", "gains"), [("ambix", [1, 0.6, 0, 0.8]), ("fuma", [0.707, 0.8, 0.6, 0])]
)
def test_ambisonic_bearings_are_null_while_a_channel_is_dead(preset, gains):
    burst = np.pad(noise(RATE_HZ) * 0.05, (RATE_HZ, 3 * RATE_HZ))
    audio = np.outer(np.tile(burst, 3), gains)
    audio += noise(audio.shape, seed=1) * 3e-4
    audio[4 * RATE_HZ : 7 * RATE_HZ, 1] = 0
    azimuths = [each["azimuth"] for each in ends(watch(preset, audio).messages)]
    assert azimuths == [pytest.approx(37, abs=3), None, pytest.approx(37, abs=3)]


def test_levels_are_those_at_the_card_by_stream_channel():
    tone = np.sin(np.arange(RATE_HZ) / 3)[:, None] * [0.9, 0.1, 0.2] + 0.05
    array = array_of(RING[:2], channels=[2, 1], gains=[0.5, -1])
    microphones = watch(array, tone).at(1).microphones
    assert [each.channel for each in microphones] == [2, 1]
    assert [each.level_db for each in microphones] == pytest.approx([-17, -23], abs=0.2)


def test_a_gap_keeps_what_is_known_and_reset_forgets_it():
    healthy = ring_scene()[: 3 * RATE_HZ]
    with Listener(array_of(RING)) as listener:
        before = listener.process(healthy)
        listener.process(broken(healthy, 1, "zeros"))
        listener.skip(500)
        assert unwell(listener.health()) == {1: "dead"}
        listener.reset()
        assert listener.health().fault is None
        assert without_identity(listener.process(healthy)) == without_identity(before)


@settings(max_examples=3)
@given(st.lists(st.integers(0, 300000), max_size=60).map(sorted), st.sampled_from([16000, 44100]))
def test_cuts_and_a_reused_buffer_change_nothing(cuts, rate_hz):
    audio = broken(ring_scene()[: 7 * RATE_HZ], 0, "hiss as loud as the room", 0, 2.2)
    audio = resample_poly(broken(audio, 3, "too much gain", 4.7), rate_hz, RATE_HZ)
    results = []
    for pieces in ([audio], np.split(audio.copy(), cuts)):
        with Listener(array_of(RING), sample_rate_hz=rate_hz) as listener:
            messages = []
            for piece in pieces:
                messages += listener.process(piece)
                piece[:] *= piece is audio
            results.append((without_identity(messages), listener.health()))
    assert results[0] == results[1]
    assert unwell(results[0][1]) == {3: "clipping"}
