import pytest

from firmware_config.array_file import PRESETS, load_array
from firmware_config.errors import EdgeError

PAIR = "positions_m = [[0.03, 0, 0], [-0.03, 0, 0]]\n"


def load(tmp_path, text, encoding="utf-8"):
    (tmp_path / "gate.toml").write_bytes(text.encode(encoding))
    return load_array(str(tmp_path / "gate.toml"))


def test_presets():
    counts = {name: load_array(name).microphones for name in PRESETS}
    four = ["tau-mic", "ambix", "fuma", "respeaker-usb", "respeaker-xvf3800", "ps3-eye"]
    assert counts == dict.fromkeys(four, 4) | {"respeaker-6": 6, "uma-8": 7, "uma-16": 16}


def test_a_version_1_file_with_every_key_as_notepad_saves_it(tmp_path):
    text = f'version = 1\nname = "Tür"\n{PAIR}channels = [3, 1]\nstream_channels = 6\n'
    text += "gains = [1, -1.1]\nsphere_radius_m = 0.03\n"
    array = load(tmp_path, text.replace("\n", "\r\n"), "utf-8-sig")
    assert (array.name, array.channel_map, array.wanted_channels) == ("Tür", (3, 1), 6)
    assert (array.gains, array.sphere_radius_m) == ((1, -1.1), 0.03)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("positions_m = [[32, 0, 0], [0, 32, 0]]", "in metres, not millimetres"),
        ("positions_m = [[0, 0, 0], [0, 0, 0]]", "its own position"),
        ("positions_m = [[0, 0], [0, 0.1]]", "positions_m.0"),
        ("positions_m = [[nan, 0, 0]]", "finite"),
        (f"positions_m = {[[n / 100, 0, 0] for n in range(17)]}", "at most 16"),
        ("position_m = [[0, 0, 0]]", "did you mean positions_m"),
        ("", "either positions_m"),
        ("positions_m = [[0,", "not valid TOML"),
        (PAIR + "channels = [0]", "one entry for each of 2"),
        (PAIR + "channels = [1, 1]", "twice"),
        (PAIR + "channels = [1, 2]\nstream_channels = 2", "count from 0"),
        (PAIR + "gains = [0, 1]", "not dB"),
        (PAIR + "sphere_radius_m = 0.3", "on that sphere"),
        (PAIR + "version = 2", "upgrade edge-seld"),
    ],
)
def test_a_bad_file_is_refused_with_its_name_and_the_cause(tmp_path, text, cause):
    with pytest.raises(EdgeError, match=f"gate.toml: .*{cause}"):
        load(tmp_path, text)


def test_another_encoding_is_named(tmp_path):
    with pytest.raises(EdgeError, match="save it as UTF-8"):
        load(tmp_path, PAIR, "utf-16")


def test_an_unknown_name_lists_the_presets():
    with pytest.raises(EdgeError, match="respeaker-usb"):
        load_array("respeaker")


def test_the_stream_must_fit(tmp_path):
    with pytest.raises(EdgeError, match="6-channel firmware"):
        load_array("respeaker-usb").check_stream(1, "card")
    with pytest.raises(EdgeError, match="needs 2"):
        load(tmp_path, PAIR).check_stream(3, "card")
    mapped = load(tmp_path, PAIR + "channels = [1, 2]")
    mapped.check_stream(8, "card")
    with pytest.raises(EdgeError, match="at least 3"):
        mapped.check_stream(2, "card")
