import numpy as np
import pytest
import soundfile

from train.sets.clip import NotAudio
from train.sets.folders import read_clip


@pytest.mark.parametrize("value", [np.nan, np.inf, 1e30])
def test_bad_samples_on_an_offset_are_not_taken_for_the_sound(tmp_path, value):
    audio = np.random.default_rng(0).normal(0, 1e-4, 144000)
    audio[48000:72000] *= 100
    audio += 0.4
    audio[5000::9001] = value
    soundfile.write(tmp_path / "a.wav", audio, 48000, "FLOAT")
    clip = read_clip(tmp_path / "a.wav", 16000)
    assert (clip.stops - clip.starts).tolist() == pytest.approx([8000], abs=640)


def test_a_tag_that_is_not_utf8_does_not_hide_the_sound(tmp_path):
    path = tmp_path / "tagged.wav"
    with soundfile.SoundFile(path, "w", 16000, 1) as file:
        file.title = "cafe"
        file.write(np.random.default_rng(0).normal(0, 0.1, 16000))
    path.write_bytes(path.read_bytes().replace(b"cafe", "café".encode("latin-1"), 1))
    assert len(read_clip(path, 16000).samples) == 16000


def test_a_stale_header_does_not_cut_a_clip_short_unseen(tmp_path):
    path = tmp_path / "died.wav"
    soundfile.write(path, np.random.default_rng(0).normal(0, 0.1, 48000), 16000)
    whole = path.read_bytes()
    path.write_bytes(whole[:40] + (32000).to_bytes(4, "little") + whole[44:])
    with pytest.raises(NotAudio, match=r"covers only the first 1\.0 s"):
        read_clip(path, 16000)
    path.write_bytes(whole[:40] + bytes(4) + whole[44:])
    assert len(read_clip(path, 16000).samples) == 48000
