import numpy as np
import pytest

from calibrate.doctor.capture import Recording
from calibrate.doctor.positions import check_positions
from firmware_config.array_file import load_array
from tests.support.events import MILD, array_of, noise_burst
from tools.scenes import Source, diffuse_noise, render


def result(positions, audio):
    return check_positions(array_of(positions), Recording(audio, 16000)).result


@pytest.mark.parametrize("preset", ["respeaker-usb", "tau-mic", "ps3-eye", "uma-16"])
def test_a_slip_of_a_decimal_place_fails(preset):
    positions = np.array(load_array(preset).positions_m)
    audio = render(positions, [Source(noise_burst(1), 1, 60)], 3, MILD)
    found = [result(positions * scale, audio) for scale in (1, 10, 0.12)]
    assert found == ["ok", "failed", "failed"]


def test_a_talker_straight_before_a_line_or_noise_alone_is_no_failure():
    line = np.array(load_array("ps3-eye").positions_m) * 4
    assert result(line, render(line, [Source(noise_burst(1), 1, 0)], 3, MILD)) == "warning"
    assert result(line, diffuse_noise(line, 48000, np.random.default_rng(0))) == "skipped"
