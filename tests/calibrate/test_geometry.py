"""From paths to an array. The paths are computed, with the noise that measured ones have."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from calibrate.hearing import Heard
from calibrate.known import check_known
from calibrate.matching import nearest_preset, shape_error
from calibrate.measure import measure
from calibrate.shape import Spacing
from calibrate.wavefront import centred, spacings
from firmware_config.array_file import load_array
from firmware_config.errors import CheckFailed, EdgeError
from firmware_config.geometry import Geometry, unit_vector
from tests.support.events import SQUARE, array_of
from tools.bench.calibration_scenes import protocol, random_array

LEVEL, VARIED = (0, 0), (-30, 50)
SOLID, FLAT, LINE = (random_array(np.random.default_rng(0), 6, 0.2, rank) for rank in (3, 2, 1))


def bursts(elevations_deg, others=9, hand_deg=0):
    return protocol(np.random.default_rng(2), elevations_deg, others, hand_deg)


def paths_mm(positions, directions, distances_m=(1, 2)):
    rng = np.random.default_rng(3)
    sources = directions * rng.uniform(*distances_m, (len(directions), 1))
    paths = 1000 * np.linalg.norm(sources[:, None] - positions, axis=2)
    return centred(paths + rng.normal(0, 0.08, paths.shape))


@pytest.fixture
def solve(monkeypatch):
    """Measure, or check `known`, as if these paths had been heard."""

    def from_paths(paths, known=None, spacing=None):
        count, times = paths.shape[1], [slice(16000 * k, None) for k in range(len(paths))]
        heard = Heard(["microphone"] * count, [*range(count)], np.ones(count), times, [], paths, 0)
        for module in ("measure", "known"):
            monkeypatch.setattr(f"calibrate.{module}.hear", lambda *_: heard)
        return check_known(None, known) if known else measure(None, spacing=spacing)

    return from_paths


def by_channel(result):
    return np.array(result.array.positions_m)[np.argsort(result.array.channels)]


def turned(positions, axes, degrees):
    return Rotation.from_euler(axes, degrees, degrees=True).apply(positions)


def spacing_of(positions, factor=1):
    first, second = np.unravel_index(spacings(positions).argmax(), (len(positions),) * 2)
    return Spacing(first, second, 1000 * factor * spacings(positions).max())


@pytest.mark.parametrize(
    ("shape", "positions", "elevations_deg"),
    [
        ("solid", SOLID, VARIED),
        ("solid", random_array(np.random.default_rng(1), 16, 0.3, 3), VARIED),
        ("flat", FLAT, LEVEL),
        ("flat", centred(FLAT[:3], 0), LEVEL),
        ("line", LINE, LEVEL),
    ],
)
def test_each_shape_is_recognised_and_an_unsteady_hand_only_turns_it(
    solve, shape, positions, elevations_deg
):
    exact = solve(paths_mm(positions, bursts(elevations_deg)))
    assert exact.findings["shape"] == shape
    assert np.abs(by_channel(exact) - positions).max() < 0.001
    assert 0 < exact.findings["left_out_error_mm"] < 0.5
    assert any("level" in note for note in exact.notes) == (shape != "solid")
    unsteady = solve(paths_mm(positions, bursts(elevations_deg, hand_deg=10)))
    assert shape_error(by_channel(unsteady), positions) < 0.001
    assert np.abs(by_channel(unsteady) - positions).max() < 0.03


@pytest.mark.parametrize("tilt_deg", [20, 90])
def test_a_tilted_board_needs_bursts_in_its_own_plane(solve, tilt_deg):
    board, directions = turned(FLAT, "y", tilt_deg), bursts(LEVEL)
    with pytest.raises(CheckFailed):
        solve(paths_mm(board, directions))
    directions[3:] = turned(directions[3:], "y", tilt_deg)
    assert np.abs(by_channel(solve(paths_mm(board, directions))) - board).max() < 0.001


def test_near_sources_do_not_bend_the_shape(solve):
    result = solve(paths_mm(SOLID, bursts(VARIED), distances_m=(0.4, 0.8)))
    assert shape_error(by_channel(result), SOLID) < 0.0005


@pytest.mark.parametrize(("positions", "elevations_deg"), [(SOLID, VARIED), (FLAT, LEVEL)])
def test_wild_bursts_are_left_out(solve, positions, elevations_deg):
    paths = paths_mm(positions, bursts(elevations_deg, 11))
    paths[[5, 9], [0, 3]] += 12, -8
    result = solve(centred(paths))
    assert result.findings["bursts_rejected_at_s"] == [5, 9]
    assert shape_error(by_channel(result), positions) < 0.0005


def test_a_spacing_gives_a_board_its_size_and_a_solid_the_speed_of_sound(solve):
    directions = bursts((35, 35))
    directions[:2] = unit_vector(np.array([0, 90]), 35)
    assumed = solve(paths_mm(FLAT, directions))
    assert spacings(by_channel(assumed)).max() == pytest.approx(0.2 * 0.82, rel=0.02)
    given = solve(paths_mm(FLAT, directions), spacing=spacing_of(FLAT))
    assert np.abs(by_channel(given) - FLAT).max() < 0.001
    cold = solve(paths_mm(SOLID, bursts(VARIED)) * 343 / 325, spacing=spacing_of(SOLID))
    assert cold.findings["speed_of_sound_m_s"] == pytest.approx(325, abs=1.5)


@pytest.mark.parametrize(
    ("positions", "directions", "spacing", "advice"),
    [
        (SOLID, bursts(LEVEL), None, "varied heights"),
        (centred(SOLID[:4], 0) * [1, 1, 0.2], bursts(LEVEL), None, "varied heights"),
        (FLAT, bursts((20, 55)), spacing_of(FLAT), "level with the board"),
        (SOLID, bursts(VARIED), spacing_of(SOLID, 1.4), "--spacing says"),
        (SOLID, bursts(VARIED)[[0, 0, *range(1, 12)]], None, "right angles"),
        (LINE, unit_vector(np.linspace(-30, 30, 12), 0), None, "end of the line"),
    ],
)
def test_what_the_bursts_cannot_support_is_refused(solve, positions, directions, spacing, advice):
    with pytest.raises(CheckFailed, match=advice):
        solve(paths_mm(positions, directions), spacing=spacing)


def test_a_thin_solid_that_is_refused_is_not_called_flat(solve):
    left, extents, axes = np.linalg.svd(centred(SOLID[:4], 0), full_matrices=False)
    thin = left * extents[0] * [1, 0.8, 0.1] @ axes
    with pytest.raises(CheckFailed, match="is not flat"):
        solve(paths_mm(thin, bursts(VARIED)))


def test_a_spacing_must_name_microphones(solve):
    with pytest.raises(EdgeError, match="channels 0 and 7"):
        solve(paths_mm(FLAT, bursts(LEVEL)), spacing=Spacing(0, 7, 50))


@pytest.mark.parametrize("layout", ["ps3-eye", "respeaker-6", "uma-16", SOLID, FLAT])
@pytest.mark.parametrize("mirror", [1, -1])
def test_a_known_array_is_put_right_in_any_order_mirroring_and_turn(solve, layout, mirror):
    given = np.array(load_array(layout).positions_m if isinstance(layout, str) else layout)
    true = np.random.default_rng(0).permutation(turned(given * [mirror, 1, 1], "z", 110))
    result = solve(paths_mm(true, np.eye(3)), known=array_of(given))
    assert np.abs(by_channel(result) - true).max() < 0.001
    unsteady = solve(paths_mm(true, bursts(LEVEL, 0, hand_deg=10)), known=array_of(given))
    assert shape_error(by_channel(unsteady), true) < 0.0001


def test_the_report_says_what_was_corrected(solve):
    def corrections(true):
        findings = solve(paths_mm(true, np.eye(3)), known=array_of(FLAT)).findings
        return [findings[key] for key in ("channels_changed", "mirrored", "rotation_deg")]

    assert corrections(FLAT) == [False, False, 0]
    assert corrections(np.roll(FLAT, 2, axis=0)) == [True, False, 0]
    assert corrections(FLAT * [1, -1, 1]) == [False, True, pytest.approx(0, abs=1)]
    assert corrections(turned(FLAT, "z", 40)) == [False, False, pytest.approx(40, abs=1)]


def test_sound_goes_round_a_known_sphere(solve):
    known = load_array("tau-mic")
    paths = centred(343000 * Geometry(known).arrival_s(np.eye(3)))[:, [1, 0, 2, 3]]
    array = solve(paths, known=known).array
    assert (array.channels, array.sphere_radius_m) == ((1, 0, 2, 3), known.sphere_radius_m)
    assert np.allclose(array.positions_m, known.positions_m, atol=0.001)


@pytest.mark.parametrize(("true", "given"), [(SOLID, FLAT), (SQUARE, 1.46 * SQUARE)])
def test_another_board_is_not_taken_for_the_known_one(solve, true, given):
    with pytest.raises(CheckFailed, match="do not fit"):
        solve(paths_mm(true, np.eye(3)), known=array_of(given))


@pytest.mark.parametrize(
    ("name", "which"), [("respeaker-usb", "a microphone"), ("respeaker-6", "channel 2")]
)
def test_one_microphone_out_of_place_is_found(solve, name, which):
    given = np.array(load_array(name).positions_m)
    move = np.outer(np.arange(len(given)) == 2, [0.6, 0.8, 0])
    solve(paths_mm(given + 0.002 * move, np.eye(3)), known=array_of(given))
    with pytest.raises(CheckFailed, match=f"{which} sounds [7-9] mm from its place"):
        solve(paths_mm(given + 0.008 * move, np.eye(3)), known=array_of(given))


def test_the_nearest_preset_is_found_in_any_order():
    name, distance_mm = nearest_preset(1030 * turned(SQUARE, "z", 20)[[0, 2, 1, 3]])
    assert (name, distance_mm) == ("respeaker-usb", pytest.approx(0.96, abs=0.01))
    assert nearest_preset(1000 * SOLID[:5]) is None


@pytest.mark.parametrize("azimuth_deg", [35, 90, 220])
def test_a_line_is_not_tilted_by_a_third_burst_that_was_level(solve, azimuth_deg):
    directions = bursts(LEVEL)
    directions[2] = unit_vector(azimuth_deg, 0)
    with pytest.raises(CheckFailed, match="third from straight above"):
        solve(paths_mm(LINE, directions), spacing=spacing_of(LINE))
    with pytest.raises(CheckFailed, match="above"):
        solve(paths_mm(LINE, directions), known=array_of(LINE))


def test_a_line_that_is_tilted_is_found_so(solve):
    line = turned(LINE, "x", 30)
    found = solve(paths_mm(line, bursts(LEVEL)), spacing=spacing_of(line))
    assert by_channel(found) == pytest.approx(line, abs=0.002)
