"""The room simulator, against pyroomacoustics and against what was asked of it."""

import numpy as np
import pyroomacoustics
import pytest
from scipy.signal import butter, correlate, lfilter

from firmware_config.array_file import load_array
from firmware_config.geometry import SPEED_OF_SOUND_M_S, unit_vector
from tests.support.events import TETRA
from tools.scenes import pickup_at
from train.synth.pickup import Pickup
from train.synth.room import Outdoors, Room, StatisticalRoom, Wall

SIZE_M, ARRAY_M, SOURCE_M = np.array([[7, 6, 3.2], [3, 2.5, 1.2], [4.5, 3.6, 1.7]])


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def rt60_s(response):
    return pyroomacoustics.experimental.measure_rt60(response, 16000, decay_db=25)


@pytest.mark.parametrize("positions", [TETRA, TETRA * 15], ids=["small", "wide"])
def test_early_echoes_are_those_of_pyroomacoustics(positions, rng):
    absorption, _ = pyroomacoustics.inverse_sabine(0.4, SIZE_M)
    peer = pyroomacoustics.ShoeBox(
        SIZE_M, 16000, materials=pyroomacoustics.Material(absorption), max_order=3
    )
    peer.add_source(SOURCE_M).add_microphone_array((ARRAY_M + positions).T).compute_rir()
    pickup = pickup_at(positions)
    ours = Room(SIZE_M, 0.4).response(pickup, ARRAY_M, SOURCE_M, rng)[:, : pickup.lead_taps + 250]
    low, lags = butter(4, 2000, fs=16000), []
    for mine, [theirs] in zip(ours, peer.rir, strict=True):
        mine, theirs = lfilter(*low, mine), lfilter(*low, theirs)
        lags.append(lag := correlate(theirs, mine, "valid").argmax())
        assert np.corrcoef(mine, theirs[lag : lag + len(mine)])[0, 1] > 0.97
    assert np.ptp(lags) <= 1


@pytest.mark.parametrize("array", ["respeaker-6", "tau-mic", "ambix"])
@pytest.mark.parametrize("space", [Room(SIZE_M, 0.6), StatisticalRoom(0.6, 3)])
def test_echo_decays_as_asked(array, space, rng):
    response = space.response(Pickup(load_array(array), 16000), ARRAY_M, SOURCE_M, rng)
    assert rt60_s(response[0]) == pytest.approx(0.6, rel=0.15)


def test_a_measured_tail_keeps_each_bands_decay(rng):
    time_s = np.arange(16000) / 16000
    low, high = (butter(6, hz, kind, fs=16000) for hz, kind in [(1000, "low"), (4000, "high")])
    measured = lfilter(*low, rng.standard_normal(16000)) * 10 ** (-3 * time_s / 0.9)
    measured += lfilter(*high, rng.standard_normal(16000)) * 10 ** (-3 * time_s / 0.35)
    room = Room(SIZE_M, 0).with_tail_of(np.append(10, measured), 16000)
    tail = room.response(pickup_at(TETRA), ARRAY_M, SOURCE_M, rng)[0, 900:]
    assert rt60_s(lfilter(*low, tail)) == pytest.approx(0.9, rel=0.25)
    assert rt60_s(lfilter(*high, tail)) == pytest.approx(0.35, rel=0.25)


def test_a_wall_outdoors_gives_one_echo(rng):
    street, pickup = Outdoors([Wall((-10, 0, 0), (1, 0, 0), 0.8)]), pickup_at([(0, 0, 0)])
    [heard] = street.hear(np.ones(1), pickup, np.zeros(3), np.array([20.0, 0, 0]), rng)
    echo = round(20 / SPEED_OF_SOUND_M_S * 16000)
    assert 100 + heard[100:].argmax() == echo
    assert heard[echo] / heard[0] == pytest.approx(0.4, abs=0.03)


def test_a_moving_source_sounds_as_a_still_one_does_at_each_place(rng):
    def path(time_s):
        return 10 * unit_vector(45 * time_s, 0)

    field, pickup = Outdoors([], scatter_db=-100), pickup_at(TETRA)
    sound = rng.standard_normal(32000)
    moving = field.hear(sound, pickup, np.zeros(3), path, rng)
    for time_s in (0, 1, 1.9):
        still = field.hear(sound, pickup, np.zeros(3), path(time_s), rng)
        now = slice(int(time_s * 16000), int(time_s * 16000) + 100)
        assert np.abs(moving[:, now] - still[:, now]).max() < 0.1
