import numpy as np
import pytest

from edge.audio.capture_clock import CaptureClock


@pytest.mark.parametrize("ppm", [-100, 100])
def test_times_follow_a_drifting_card_and_not_late_reads(ppm):
    captured_s = np.arange(1, 56_000) * 0.064 / (1 + ppm / 1e6)  # An hour: 0.36 s of drift.
    late_s = np.random.default_rng(0).choice([0.001, 0.05], len(captured_s), p=[0.9, 0.1])
    clock, read_s = CaptureClock(buffer_s=1), captured_s + late_s
    told_s = [now_s - clock.advance(0.064, now_s) for now_s in read_s.tolist()]
    assert np.abs(told_s - captured_s)[10:].max() < 0.003


def test_a_break_is_measured_from_the_last_sample_before_it():
    clock = CaptureClock(buffer_s=1)
    clock.advance(0.064, 10)
    clock.advance(0.064, 10.5)
    assert clock.resume(0.128, 13) == pytest.approx(13 - 0.128 - 10.064, abs=1e-3)
