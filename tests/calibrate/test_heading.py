import pytest
import soundfile

from calibrate.heading import find_heading
from firmware_config.errors import CheckFailed
from tests.support.commands import assert_refused, messages_of, run
from tests.support.events import DRY, SQUARE, array_of, noise_burst
from tests.support.site import FRAME
from tools.scenes import Source, render


def recording(folder, positions, *azimuths_deg):
    bursts = [Source(noise_burst(), 2 + 3 * n, each, 0) for n, each in enumerate(azimuths_deg)]
    soundfile.write(folder / "burst.wav", render(positions, bursts, 7, DRY), 16000)
    return str(folder / "burst.wav")


def test_a_heading_from_two_places_gives_edge_run_the_bursts_bearing(
    tmp_path, burst_file, square_file
):
    place, heard = tmp_path / "place.toml", (burst_file, "--array", square_file)
    north_west = "{},{}".format(*FRAME.to_degrees(-30, 30))
    places = "--device-at", "60, 10", "--burst-at", north_west
    [report] = messages_of(run("edge-calibrate", *heard, *places, "--out", place))
    assert report["heading_deg"] == pytest.approx(315 + 60 - 360, abs=2)
    assert report["latitude"] == 60
    assert messages_of(run("edge-run", *heard, "--config", place))[-1]["bearing"] == 315
    result = run("edge-calibrate", *heard, "--bearing", 0, "--out", square_file)
    assert_refused(result, "not a place file")


def test_a_line_names_its_other_heading(tmp_path):
    line = [[0, y, 0] for y in (-0.06, -0.02, 0.02, 0.06)]
    report = find_heading(recording(tmp_path, line, 20), array_of(line), 100, 343)
    assert report["heading_deg"] == pytest.approx(120, abs=1)
    assert float(report["notes"][0].split()[-1][:-2]) == pytest.approx(260, abs=1)


@pytest.mark.parametrize(("azimuths", "cause"), [((), "no sound"), ((0, 90), "different")])
def test_anything_but_one_burst_is_refused(tmp_path, azimuths, cause):
    with pytest.raises(CheckFailed, match=cause):
        find_heading(recording(tmp_path, SQUARE, *azimuths), array_of(SQUARE), 0, 343)
