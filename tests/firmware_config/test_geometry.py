import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from firmware_config.geometry import Geometry, unit_vector
from tests.support.events import SQUARE, array_of


@pytest.mark.parametrize(
    ("tilt_deg", "azimuths_deg", "elevation_deg"),
    [
        *((tilt, range(-175, 180, 10), 0) for tilt in (25, 51, -51, 70)),
        (-51, [60], 5),
        (51, [60], 5),
        (5, range(-175, 180, 10), 30),  # A board that is a little askew keeps to the upper side,
        (85, range(-60, 61, 10), 20),  # and one that is nearly upright to the front.
        (95, range(-60, 61, 10), 20),
    ],
)
def test_a_board_gives_the_likelier_mirror_image(tilt_deg, azimuths_deg, elevation_deg):
    turn = Rotation.from_euler("y", tilt_deg, degrees=True)
    geometry = Geometry(array_of(turn.apply(np.array(SQUARE))))
    for direction in unit_vector(np.array(azimuths_deg), elevation_deg):
        assert geometry.direction_from(geometry.axes @ direction) == pytest.approx(direction)
