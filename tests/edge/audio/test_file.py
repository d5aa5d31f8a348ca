import os
import threading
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


def claim(path, data_bytes):
    content = bytearray(path.read_bytes())
    size_at = content.index(b"data") + 4
    content[4:8] = content[size_at : size_at + 4] = data_bytes.to_bytes(4, "little")
    path.write_bytes(content)


@pytest.mark.parametrize(
    ("data_bytes", "cause"), [(0, "says 0 frames"), (128000, "covers only the first 1.0 s")]
)
def test_a_header_that_leaves_audio_out_is_named(burst_file, data_bytes, cause):
    claim(burst_file, data_bytes)
    with pytest.raises(EdgeError, match=f"header {cause}"):
        read_all(burst_file)


@pytest.mark.parametrize("tail", [b"iXML\x28\x23\0\0" + b"x" * 9000, b"ID3\4" * 2000, bytes(9000)])
def test_metadata_or_padding_after_the_audio_is_no_fault(burst_file, tail, caplog):
    whole = read_all(burst_file)
    burst_file.write_bytes(burst_file.read_bytes() + tail)
    assert np.array_equal(read_all(burst_file), whole)
    assert not caplog.text


def test_files_written_to_a_pipe_are_read_whole(burst_file, tmp_path):
    whole, flac = read_all(burst_file), tmp_path / "piped.flac"
    claim(burst_file, 0xFFFFFFFF)
    soundfile.write(flac, whole, 16000)
    flac.write_bytes(flac.read_bytes()[:22] + bytes(4) + flac.read_bytes()[26:])
    assert np.array_equal(read_all(burst_file), whole)
    assert np.array_equal(read_all(flac), whole)


@pytest.mark.parametrize("container", ["WAV", "RF64", "W64", "AIFF"])
def test_a_cut_off_file_is_read_as_far_as_it_goes(tmp_path, container, caplog):
    soundfile.write(tmp_path / "cut", one_burst(), 16000, format=container)
    whole = read_all(tmp_path / "cut")
    os.truncate(tmp_path / "cut", 200001)
    assert np.array_equal(read_all(tmp_path / "cut")[:24900], whole[:24900])
    assert caplog.text.count("shorter than its header says") == 1


@pytest.mark.parametrize("scale", [2**4, 2**15, 2**31])
def test_floats_far_above_full_scale_are_turned_down_whole(tmp_path, scale, caplog):
    audio = (one_burst(duration_s=5, onset_s=4) * 1.9).astype(np.float32)
    soundfile.write(tmp_path / "loud.wav", audio * scale, 16000, "FLOAT")
    assert np.array_equal(read_all(tmp_path / "loud.wav"), audio)
    assert "turned down" in caplog.text


@pytest.mark.parametrize("value", [np.nan, -np.inf, 1e6, 1e30])
def test_stray_floats_are_bridged_and_turn_nothing_down(tmp_path, value, caplog):
    audio = np.full((60000, 4), 0.25)
    audio[100:140] = audio[49152, 2] = value
    soundfile.write(tmp_path / "stray.wav", audio, 16000, "FLOAT")
    assert (read_all(tmp_path / "stray.wav") == 0.25).all()
    assert caplog.text.count("are bridged") == 1


def test_an_mp3_may_begin_with_padding(tmp_path):
    path = tmp_path / "padded.mp3"
    soundfile.write(path, np.sin(np.arange(16000)) / 2, 16000)
    path.write_bytes(bytes(200) + path.read_bytes())
    assert read_all(path).std() == pytest.approx(0.35, abs=0.05)


def test_a_pipe_cannot_be_turned_down_and_is_refused(tmp_path):
    loud, pipe = tmp_path / "loud.wav", tmp_path / "pipe"
    soundfile.write(loud, np.full((100, 4), 900.0), 16000, "FLOAT")
    os.mkfifo(pipe)
    threading.Thread(target=pipe.write_bytes, args=[loud.read_bytes()]).start()
    with pytest.raises(EdgeError, match="reach 900, where full scale is 1"):
        read_all(pipe)


@pytest.mark.parametrize(("gain", "warned"), [(2e-4, True), (2e-2, False)])
def test_sound_that_is_lost_in_16_bit_rounding_is_named(tmp_path, gain, warned, caplog):
    soundfile.write(tmp_path / "quiet.wav", one_burst() * gain + [0.5, 0, 0, 0], 16000)
    read_all(tmp_path / "quiet.wav")
    assert ("so quiet" in caplog.text) == warned


@pytest.mark.parametrize(
    ("samples", "cause"),
    [
        (np.full((100, 4), np.nan), "every sample is NaN"),
        (np.zeros((100, 65)), "65 channels, and the limit is 64"),
        (np.zeros((0, 4)), "holds no audio"),
    ],
)
def test_a_file_that_cannot_be_used_is_named(tmp_path, samples, cause):
    soundfile.write(tmp_path / "a.wav", samples, 16000, "FLOAT")
    with pytest.raises(EdgeError, match=cause):
        read_all(tmp_path / "a.wav")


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
