"""Whole recordings in simulated rooms."""

import numpy as np
import pytest

from calibrate.bursts import envelope, find_bursts
from calibrate.depth import unexplained_depth
from calibrate.matching import shape_error
from calibrate.measure import measure
from firmware_config.errors import CheckFailed
from firmware_config.geometry import unit_vector
from tests.support.events import TETRA
from tools.bench.calibration_scenes import Conditions, protocol, record

RING = 0.0463 * unit_vector(60 * np.arange(6), 0)


def level_bursts():
    """Front and left, and then nothing from above."""
    return np.delete(protocol(np.random.default_rng(0), (0, 0)), 2, axis=0)


def test_claps_measure_a_solid_array_in_a_live_room():
    directions = protocol(np.random.default_rng(1), (-30, 50))
    result = measure(record(TETRA, directions, Conditions(rt60_s=0.5, claps=True)))
    assert result.findings["shape"] == "solid"
    assert np.abs(result.array.positions_m - TETRA).max() < 0.001


def test_a_ring_of_unmatched_microphones_needs_no_burst_from_above():
    result = measure(record(RING, level_bursts(), Conditions(unmatched=True)))
    assert result.findings["shape"] == "flat"
    assert shape_error(np.array(result.array.positions_m), RING) < 0.002
    assert np.abs(result.array.positions_m - RING).max() < 0.004


def test_level_bursts_alone_do_not_flatten_a_tetrahedron_into_a_square():
    with pytest.raises(CheckFailed, match="one height"):
        measure(record(TETRA, level_bursts(), Conditions(claps=True)))


@pytest.mark.parametrize(
    ("positions", "rt60_s", "flat"), [(RING, 0.2, True), (TETRA, 0, False)], ids=["ring", "solid"]
)
def test_only_echo_vouches_for_a_flat_board(positions, rt60_s, flat):
    audio = record(positions, level_bursts(), Conditions(rt60_s=rt60_s, snr_db=60))
    audio += np.random.default_rng(0).normal(0, audio.std() / 10, audio.shape)
    depth = unexplained_depth(audio, find_bursts(envelope(audio)), 1000 * positions[:, :2])
    assert depth < 0.1 if flat else depth > 0.2
