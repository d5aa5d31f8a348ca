import numpy as np
import pytest

from calibrate.bursts import envelope, find_bursts
from calibrate.channels import channel_roles
from calibrate.hearing import hear
from tests.support.events import SQUARE
from tools.calibration_scenes import Conditions, record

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
