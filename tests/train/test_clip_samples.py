import numpy as np
import pytest
import soundfile

from train.clips.folders import read_clip


@pytest.mark.parametrize("value", [np.nan, np.inf, 1e30])
def test_bad_samples_on_an_offset_are_not_taken_for_the_sound(tmp_path, value):
    audio = np.random.default_rng(0).normal(0, 1e-4, 144000)
    audio[48000:72000] *= 100
    audio += 0.4
    audio[5000::9001] = value
    soundfile.write(tmp_path / "a.wav", audio, 48000, "FLOAT")
    clip = read_clip(tmp_path / "a.wav", 16000)
    assert (clip.stops - clip.starts).tolist() == pytest.approx([8000], abs=640)
