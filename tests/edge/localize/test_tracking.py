"""Any array, several sources, moving sources."""

import numpy as np
import pytest

from edge import Listener
from edge.demo import sounds
from firmware_config.array_file import load_array
from firmware_config.geometry import SPEED_OF_SOUND_M_S, Geometry, unit_vector
from tests.support.events import (
    DRY,
    MILD,
    SQUARE,
    TETRA,
    array_of,
    ends,
    error_deg,
    follow,
    hear,
    noise_burst,
    one_burst,
)
from tools.scenes import Room, Source, render

SHAPES = {
    "triangle": (0.04 * unit_vector(np.array([0, 120, 240]), 0), "up_down"),
    "ring": (load_array("respeaker-6").positions_m, "up_down"),
    "grid": (load_array("uma-16").positions_m, "up_down"),
    "warped board": (SQUARE + np.outer([1, -1, 1, -1], [0, 0, 0.0005]), "up_down"),
    "tetrahedron": (TETRA, "none"),
    "off centre": (TETRA + 0.1, "none"),
    "wide": (TETRA * 10, "none"),
}


def pulses(seed, duration_s):
    """Bursts of noise with gaps, like syllables."""
    rng = np.random.default_rng(seed)
    gates = np.repeat(rng.random(int(duration_s * 10)) < 0.5, 1600)
    gates[:1600] = True
    return noise_burst(duration_s, seed) * gates


@pytest.mark.parametrize("shape", SHAPES)
def test_any_shape_locates_a_burst(shape):
    positions, ambiguity = SHAPES[shape]
    centred = positions - np.mean(positions, axis=0)
    [event] = hear(positions, one_burst(centred))
    assert error_deg(event, 60, 20) < 5
    assert event["ambiguity"] == ambiguity
    assert (event["onset"], event["offset"]) == pytest.approx((1, 1.6), abs=0.15)


def test_the_widest_array_hears_a_distant_burst():
    positions, room = SQUARE * 31, Room(0, 30, np.array([60.0, 60, 20]))
    [event] = hear(
        positions, render(positions, [Source(noise_burst(), 1, 60, distance_m=25)], 3, room)
    )
    assert event["azimuth"] == pytest.approx(60, abs=2)


@pytest.mark.parametrize(("positions", "expected"), [(SQUARE, 30), (TETRA, -30)])
def test_only_a_solid_array_tells_below_from_above(positions, expected):
    [event] = hear(positions, render(positions, [Source(noise_burst(), 1, -70, -30)], 3, MILD))
    assert error_deg(event, -70, expected) < 5


@pytest.mark.parametrize("positions", [SQUARE, TETRA])
def test_a_source_overhead_is_heard(positions):
    [event] = hear(positions, render(positions, [Source(noise_burst(), 1, 0, 90)], 3, MILD))
    assert event["elevation"] > 85


def test_an_upright_board_answers_in_front():
    board = SQUARE[:, [2, 1, 0]]
    [event] = hear(board, render(board, [Source(noise_burst(), 1, 150, -20)], 3, MILD))
    assert error_deg(event, 30, -20) < 5


@pytest.mark.parametrize("line", [load_array("ps3-eye").positions_m, [(0, -0.04, 0), (0, 0.04, 0)]])
@pytest.mark.parametrize(("azimuth", "expected"), [(-40, -40), (0, 0), (150, 30)])
def test_a_line_gives_the_cone_in_front(line, azimuth, expected):
    [event] = hear(line, render(line, [Source(noise_burst(), 1, azimuth, 0)], 3, MILD))
    assert event["azimuth"] == pytest.approx(expected, abs=5)
    assert (event["elevation"], event["ambiguity"]) == (None, "cone")


def test_an_upright_line_gives_elevation_alone():
    line = np.outer([-1, 0, 1], [0, 0, 0.05])
    [event] = hear(line, render(line, [Source(noise_burst(), 1, 100, 30)], 3, MILD))
    assert event["azimuth"] is None
    assert event["elevation"] == pytest.approx(30, abs=5)


def test_one_microphone_gives_names_only():
    siren = Source(sounds.siren(np.random.default_rng(7)), 5, 0)
    [event] = hear([(0, 0, 0)], render([(0, 0, 0)], [siren], 60, MILD)[:, 0])
    assert (event["label"], event["azimuth"], event["elevation"]) == ("siren", None, None)


def test_a_rigid_sphere_lengthens_the_path_to_its_far_side():
    array = load_array("tau-mic")
    arrival_s = Geometry(array).arrival_s(unit_vector(45, 35))
    behind = np.arccos(np.dot(array.positions_m[0], array.positions_m[1]) / 0.042**2) - np.pi / 2
    path_m = (arrival_s[1] - arrival_s[0]) * SPEED_OF_SOUND_M_S
    assert path_m == pytest.approx(0.042 * (1 + behind), rel=1e-3)


@pytest.mark.parametrize("positions", [SQUARE, TETRA])
def test_three_at_once(positions):
    azimuths = (-120, 0, 70)
    sources = [Source(pulses(n, 4), 1 + n / 3, azimuth) for n, azimuth in enumerate(azimuths)]
    tracks = follow(positions, render(positions, sources, 7, MILD))
    assert [each.azimuth for each in tracks] == pytest.approx(azimuths, abs=5)


def test_never_more_than_three_are_open():
    sources = [Source(pulses(n, 4), 1 + n / 3, n * 72 - 180) for n in range(5)]
    with Listener(array_of(TETRA)) as listener:
        messages = listener.process(render(TETRA, sources, 7, DRY))
    changes = [{"start": 1, "update": 0, "end": -1}[each["phase"]] for each in messages]
    assert np.cumsum(changes).max() == 3


@pytest.mark.parametrize("second", ["phone", "siren"])
def test_overlapping_sounds_each_get_their_own_name(second):
    rng = np.random.default_rng(11)
    sources = [
        Source(sounds.phone(rng, 3), 1, -60),
        Source(getattr(sounds, second)(rng, 3), 1.4, 80),
    ]
    events = hear(TETRA, render(TETRA, sources, 6, MILD))
    assert [each["label"] for each in events] == ["phone", second]


@pytest.mark.parametrize("positions", [SQUARE, TETRA])
def test_a_moving_source_is_one_event_that_follows_it_across_the_back(positions):
    audio = render(positions, [Source(pulses(0, 5), 1, 140, speed_deg_s=20)], 6, MILD)
    with Listener(array_of(positions)) as listener:
        messages = listener.process(audio) + listener.flush()
    assert len(ends(messages)) == 1
    assert len(messages) > 10
    assert all(-180 <= each["azimuth"] < 180 for each in messages)
    assert np.mean([error_deg(m, 140 + 20 * (m["t"] - 1), 20) for m in messages[:-1]]) < 6


@pytest.mark.parametrize("sound", [pulses(3, 1), noise_burst(1)], ids=["pulsed", "steady"])
@pytest.mark.parametrize("offset", [0, 0.05])
def test_one_quiet_second_with_no_lead_in(sound, offset):
    audio = render(SQUARE, [Source(sound, 0, -30)], 1, MILD)
    quiet = np.rint((audio / audio.std() * 0.001 + offset) * 32768).astype(np.int16)
    [event] = hear(SQUARE, quiet)
    assert error_deg(event, -30, 20) < 5
    assert event["level_db"] == pytest.approx(-59, abs=4)
