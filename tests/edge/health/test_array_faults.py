"""The ways in which a board, its channels or its array file go wrong in the field."""

import numpy as np
import pytest
import soundfile

from firmware_config.array_file import load_array
from tests.support.commands import assert_refused, run
from tests.support.events import DRY, SQUARE, array_of, ends, error_deg, noise_burst, one_burst
from tests.support.health import RATE_HZ, noise, ring_scene, unwell, usb_stream, watch
from tools.scenes import Source, diffuse_noise, render


def ring_stream(loopback_noise=0.0):
    """Six microphones and two loopback channels, with a burst from azimuth 40."""
    raw = ring_scene()[: 4 * RATE_HZ]
    return np.column_stack([raw, noise((len(raw), 2)) * loopback_noise])


def test_the_preset_picks_the_raw_channels_of_six():
    watched = watch("respeaker-usb", usb_stream())
    [event] = ends(watched.messages)
    assert error_deg(event, 60, 20) < 5
    assert not watched.faults()


@pytest.mark.parametrize(("preset", "channels"), [("respeaker-usb", 1), ("respeaker-xvf3800", 2)])
def test_the_wrong_firmware_is_refused_by_name(tmp_path, preset, channels):
    soundfile.write(tmp_path / "mix.wav", usb_stream()[:, :channels], RATE_HZ)
    assert_refused(run("edge-run", tmp_path / "mix.wav", "--array", preset), "6-channel firmware")


@pytest.mark.parametrize(
    ("preset", "cause"), [("respeaker-xvf3800", "only zeros"), ("respeaker-usb", "no directions")]
)
def test_channels_2_to_5_all_zeros_give_no_directions_and_the_reason(preset, cause):
    stream = usb_stream().copy()
    stream[:, 2:] = 0
    watched = watch(preset, stream)
    assert all(each["azimuth"] is each["elevation"] is None for each in watched.messages)
    assert cause in watched.at(1.25).fault
    assert unwell(watched.at(3)).keys() >= {2, 3, 4}


def test_zeros_are_no_fault_while_a_card_starts_or_once_they_are_over():
    assert not watch("respeaker-6", np.pad(ring_stream(), ((8000, 0), (0, 0)))).faults()
    watched = watch("respeaker-6", np.pad(ring_stream(), ((48000, 0), (0, 0))))
    assert watched.at(3).fault
    assert watched.at(3.25).fault is None


@pytest.mark.parametrize("steps", [(0, 0), (-1, 0), (-1, 1)])
def test_zeros_or_one_bit_of_hiss_on_all_channels_is_deafness_until_sound_returns(steps):
    sound = np.rint(ring_stream() * 32767).astype(np.int16)
    hiss = np.random.default_rng(0).integers(*steps, sound.shape, np.int16, endpoint=True)
    watched = watch("respeaker-6", np.vstack([sound, hiss, sound[:RATE_HZ]]))
    deaf = [watched.at(time_s).is_deaf for time_s in (4, 4.5, 6.5, 8, 8.25)]
    assert deaf == [False, False, True, True, False]
    assert ("hiss" if any(steps) else "zeros") in watched.at(8).fault
    assert watched.at(9).fault is None


def test_a_room_as_faint_as_that_hiss_is_not_deafness():
    room = diffuse_noise(SQUARE, 5 * RATE_HZ, np.random.default_rng(0)) * 2.0**-15
    assert not watch(array_of(SQUARE), room).faults()


def test_copies_of_one_channel_are_reported():
    array = array_of(SQUARE, gains=[1, 1.2, 0.9, 1])
    assert "copies" in watch(array, one_burst()[:, [0, 0, 0, 0]]).at(3).fault


@pytest.mark.parametrize(("roll", "loopback_noise"), [*((n, 0) for n in range(1, 8)), (2, 1e-4)])
def test_moved_loopback_channels_are_noticed_at_open_and_give_no_bearing(roll, loopback_noise):
    watched = watch("respeaker-6", np.roll(ring_stream(loopback_noise), roll, axis=1))
    assert all("channels have moved" in look.fault for look in watched.looks)
    assert [each["azimuth"] for each in ends(watched.messages)] == [None]


@pytest.mark.parametrize("roll", [1, 2])
def test_moved_channels_give_no_bearing_when_the_loopback_hisses_as_loudly_as_the_room(roll):
    stream = ring_stream(loopback_noise=ring_scene()[:RATE_HZ].std())
    messages = watch("respeaker-6", np.roll(stream, roll, axis=1)).messages
    assert {each["azimuth"] for each in messages} == {None}


def test_bearings_stop_when_channels_move_at_a_later_open_and_return_with_them():
    stream = ring_stream()
    audio = np.vstack([stream, np.roll(stream, 2, axis=1), stream, stream])
    watched = watch("respeaker-6", audio)
    first, moved, *_, last = ends(watched.messages)
    assert moved["azimuth"] is None
    assert (first["azimuth"], last["azimuth"]) == pytest.approx((40, 40), abs=3)
    assert watched.at(16).fault is None


@pytest.mark.parametrize("preset", ["respeaker-usb", "respeaker-xvf3800", "respeaker-6", "uma-8"])
def test_a_dead_microphone_is_not_taken_for_moved_channels(preset):
    array = load_array(preset)
    raw = one_burst(array.positions_m)
    for dead in (array.channel_map[0], array.channel_map[-1]):
        stream = np.zeros((len(raw), array.wanted_channels))
        stream[:, : array.channel_map[0]] = raw.mean(axis=1, keepdims=True)
        stream[:, array.channel_map] = raw
        stream[:, dead] = 0
        watched = watch(array, stream)
        assert unwell(watched.at(3)) == {dead: "dead"}
        assert error_deg(*ends(watched.messages), 60, 20) < 8


def test_playback_on_the_loopback_channels_is_no_fault():
    assert not watch("respeaker-6", ring_stream(loopback_noise=0.05)).faults()


def test_millimetres_typed_as_metres_are_refused(burst_file, tmp_path):
    (tmp_path / "mm.toml").write_text(f"positions_m = {(SQUARE * 1000).round().tolist()}")
    assert_refused(run("edge-run", burst_file, "--array", tmp_path / "mm.toml"), "millimetres")


@pytest.mark.parametrize("elevation", [-30, 30])
@pytest.mark.parametrize(
    ("positions", "ambiguity"),
    [(SQUARE, "up_down"), (load_array("ps3-eye").positions_m, "cone")],
    ids=["flat", "line"],
)
def test_a_flat_or_linear_array_says_what_it_cannot_tell(positions, ambiguity, elevation):
    audio = render(positions, [Source(noise_burst(), 1, 30, elevation)], 2, DRY)
    watched = watch(array_of(positions), audio)
    assert {each["ambiguity"] for each in watched.messages} == {watched.at(2).ambiguity}
    assert watched.at(2).ambiguity == ambiguity
