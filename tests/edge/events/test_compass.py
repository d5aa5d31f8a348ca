import pytest

from edge.events.compass import compass_bearing, mirror_axis_deg
from firmware_config.array import Array
from firmware_config.geometry import Geometry


@pytest.mark.parametrize(
    ("azimuth", "heading", "bearing"), [(0, 90, 90), (90, 0, 270), (-100, 300, 40), (0.04, 0, 0)]
)
def test_a_bearing_runs_clockwise_from_north(azimuth, heading, bearing):
    assert compass_bearing(azimuth, 2.04, heading) == (bearing, 2.0)


def test_there_is_no_bearing_without_a_heading_or_an_azimuth():
    assert compass_bearing(10, 2, None) == compass_bearing(None, 2, 0) == (None, None)


@pytest.mark.parametrize(
    ("positions", "axis"),
    [
        ([(0, -0.05, 0), (0, 0.05, 0)], 90),
        ([(-0.05, 0, 0), (0.05, 0, 0)], 0),
        ([(0, 0, 0), (0.05, 0.05, 0)], 45),
        ([(0, -0.05, 0), (0, 0.05, 0), (0, 0, 0.05)], 90),
        ([(0, -0.05, 0), (0, 0.05, 0), (0.05, 0, 0)], None),
        ([(0, 0, 0)], None),
    ],
)
def test_lines_and_upright_boards_have_a_mirror_axis(positions, axis):
    assert mirror_axis_deg(Geometry(Array(positions_m=positions))) == axis
