import tracemalloc

import numpy as np
import pytest
import soundfile

from edge.audio.file import FileSource
from firmware_config.errors import EdgeError
from tests.support.events import SQUARE, hear, one_burst, without_identity


def read_all(path):
    with FileSource(path) as source:
        return np.concatenate([chunk.samples for chunk in source])


@pytest.mark.parametrize(
    ("container", "subtype"),
    [
        ("WAV", "PCM_24"),
        ("WAV", "PCM_32"),
        ("WAV", "FLOAT"),
        ("WAVEX", "PCM_16"),
        ("RF64", "PCM_24"),
        ("FLAC", "PCM_24"),
    ],
)
def test_every_form_gives_the_same_events(tmp_path, container, subtype):
    audio = np.rint(one_burst() * 32768) / 32768
    path = tmp_path / "prise d'été.snd"
    soundfile.write(path, audio, 16000, subtype, format=container)
    expected = without_identity(hear(SQUARE, audio))
    assert expected
    assert without_identity(hear(SQUARE, read_all(path))) == expected


def test_a_long_file_is_not_held_in_memory(tmp_path):
    soundfile.write(tmp_path / "long.wav", np.zeros((16000 * 300, 4), np.int16), 16000)
    tracemalloc.start()
    with FileSource(tmp_path / "long.wav") as source:
        assert sum(len(chunk.samples) for chunk in source) == 16000 * 300
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2e6


def test_a_header_that_says_no_frames_is_named(burst_file):
    content = bytearray(burst_file.read_bytes())
    size_at = content.index(b"data") + 4
    content[4:8] = content[size_at : size_at + 4] = bytes(4)
    burst_file.write_bytes(content)
    with pytest.raises(EdgeError, match="header says 0 frames"):
        read_all(burst_file)


def test_a_cut_off_flac_is_named(tmp_path):
    soundfile.write(tmp_path / "cut.flac", one_burst(), 16000)
    (tmp_path / "cut.flac").write_bytes((tmp_path / "cut.flac").read_bytes()[:50000])
    with pytest.raises(EdgeError, match="damaged or cut off"):
        read_all(tmp_path / "cut.flac")


@pytest.mark.parametrize("name", ["text.wav", "headless.raw"])
def test_a_file_that_is_not_audio_is_named(tmp_path, name):
    (tmp_path / name).write_text("hello" * 100)
    with pytest.raises(EdgeError, match=f"{name}: cannot be read"):
        read_all(tmp_path / name)
