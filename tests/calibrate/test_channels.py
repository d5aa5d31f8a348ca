import numpy as np
import pytest

from calibrate.bursts import envelope, find_bursts
from calibrate.channels import channel_roles
from calibrate.hearing import hear
from tests.support.events import SQUARE
from tools.bench.calibration_scenes import Conditions, record

RAW = record(SQUARE, np.eye(3), Conditions())
MIX = RAW.mean(axis=1)
HISS = np.random.default_rng(0).normal(0, 0.003, len(RAW))
PLAYING = np.arange(len(RAW)) % 24000 // 8000 != 0


@pytest.mark.parametrize(
    ("extra", "role"),
    [
        (0 * MIX + 0.01, "silent"),
        (HISS, "deaf"),
        (50 * HISS * PLAYING * (np.arange(len(RAW)) > 32000), "loopback"),
        (MIX, "processed"),
        (np.roll(MIX, 300), "processed"),
        (np.tanh(8 * MIX), "processed"),
        (RAW[:, 1] / 2, "processed"),
    ],
)
def test_other_channels_are_told_from_microphones(extra, role):
    assert channel_roles(np.column_stack([RAW, extra]), 16000) == ["microphone"] * 4 + [role]


def test_close_microphones_of_unequal_gain_are_all_raw():
    line = np.outer(np.arange(5), [0, 0.012, 0])
    audio = record(line, np.eye(3), Conditions(snr_db=50)) * [1, 0.7, 2, 0.7, 0.6]
    assert set(channel_roles(audio, 16000)) == {"microphone"}


def test_a_mix_with_noise_of_its_own_is_found_by_its_direct_sound():
    noisy_mix = MIX + HISS * RAW[:30000].std() / HISS.std()
    assert hear(np.column_stack([noisy_mix, RAW]), 343, 3).channels == [1, 2, 3, 4]


def test_a_knock_before_the_bursts_is_not_one_of_them():
    audio = RAW.copy()
    audio[16000:17600] = RAW[40000:41600]
    starts_s = [burst.start / 16000 for burst in find_bursts(envelope(audio))]
    assert starts_s == pytest.approx([2, 3.5, 5], abs=0.05)
    assert not find_bursts(envelope(RAW[:30000]))


def test_a_slammed_door_does_not_hide_the_bursts():
    audio = np.pad(RAW, ((0, 8000), (0, 0)))
    audio[-4000:-1000] = 20 * RAW[40000:43000]
    starts_s = [burst.start / 16000 for burst in find_bursts(envelope(audio))]
    assert starts_s[:3] == pytest.approx([2, 3.5, 5], abs=0.05)


def test_short_pauses_part_the_bursts_in_a_live_room():
    since_stop_s = (np.arange(130) / 100 - 1).clip(0)
    burst_and_pause = 10 ** (-6 * since_stop_s / 0.9)  # An RT60 of 0.9 s.
    power = np.r_[np.zeros(200), np.tile(burst_and_pause, 3)] + 1e-4
    starts_s = [burst.start / 16000 for burst in find_bursts(power[:, None])]
    assert starts_s == pytest.approx([2, 3.3, 4.6], abs=0.02)


def test_a_known_microphone_with_odd_treble_is_not_taken_for_a_mix_outdoors():
    audio = record(SQUARE, np.eye(3), Conditions(rt60_s=0, snr_db=35))
    audio[:, 3] += 0.4 * np.diff(audio[:, 3], prepend=0)
    assert channel_roles(audio, 16000).count("processed") == 1
    assert hear(audio, 343, 3, range(4)).channels == [0, 1, 2, 3]
