import pytest

from firmware_config.errors import EdgeError
from firmware_config.settings import load_settings


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("name = \u201cgate\u201d", "curly quotes"),
        ('name = "gate\u201d', "curly quotes"),
        ('name =\xa0"gate"', "special space"),
        ("ignore_sectors_deg = [[\u221230, 60]]", "plain minus"),
        ('model = "C:\\Users\\model"', "write a path with /"),
        ("speed_of_sound_m_s = 340,5", "with a point"),
        ("positions_m = [[0,032, 0, 0]]", "with a point"),
        ("mqtt = mqtt://gate:s3cret@broker", "put text in quotes"),
        ("home_assistant = False", "lower case"),
        ("heading_deg = 045", "leading zero"),
        ("latitude = 60.00061\xb0 N", "no unit"),
        ("min_duration_s = .25", "write a number plainly"),
        ("power_mode = 15W", "put text in quotes"),
        ("heading_deg: 135  # = 2.4 radians", "key = value"),
    ],
)
def test_an_editors_slip_is_named_without_showing_the_line(tmp_path, line, cause):
    (tmp_path / "device.toml").write_bytes(f"version = 1\r\n{line}\r\n".encode())
    with pytest.raises(EdgeError, match=f"line 2, .*{cause}") as refusal:
        load_settings(tmp_path / "device.toml")
    assert line.partition("=")[2].strip() not in str(refusal.value)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("#" * (2**20 + 1), "larger than 1 MB"),
        ("classes = " + "[" * 5000, "not valid TOML"),
        ("view = " + "9" * 5000, "not valid TOML"),
    ],
    ids=["size", "depth", "digits"],
)
def test_a_file_past_a_limit_is_refused(tmp_path, text, cause):
    (tmp_path / "device.toml").write_text(text)
    with pytest.raises(EdgeError, match=cause):
        load_settings(tmp_path / "device.toml")
