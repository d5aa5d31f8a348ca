import shutil

import numpy as np
import pytest
import soundfile

from edge import Listener
from firmware_config.array_file import load_array
from firmware_config.errors import EdgeError
from firmware_config.geometry import SPEED_OF_SOUND_M_S, angle_deg, unit_vector
from train.sets.choose import read_data_set
from train.synth.data_set import SynthSettings, synthesise
from train.synth.measured import measured_room, read_responses
from train.synth.pickup import Pickup, rigid_sphere
from train.synth.splits import FOUR_FOLDS, deal_clips, deal_rooms


def test_a_rigid_sphere_lengthens_low_delays_by_half_and_doubles_high_pressure():
    (low, high), (low_behind, _) = rigid_sphere(np.array([1.0, -1.0]), np.array([0.05, 30]))
    assert np.angle(low / low_behind) == pytest.approx(1.5 * 2 * 0.05, rel=0.01)
    assert abs(high) == pytest.approx(2, abs=0.05)


def test_noise_has_a_diffuse_fields_coherence():
    noise = Pickup(load_array("respeaker-usb")).diffuse(96000, np.random.default_rng(0))
    spectra, hz = np.fft.rfft(noise), np.fft.rfftfreq(96000, 1 / 48000)
    for centre_hz in (500, 2700, 4000):
        near, far = spectra[[0, 2]][:, np.abs(hz - centre_hz) < 200]
        expected = np.sinc(2 * centre_hz * 0.064 / SPEED_OF_SOUND_M_S)
        assert (np.vdot(near, far) / np.vdot(near, near)).real == pytest.approx(expected, abs=0.1)


@pytest.mark.parametrize("array", ["tau-mic", "ambix", "fuma", "respeaker-usb"])
def test_the_localiser_finds_each_event_where_its_label_says(clips, tmp_path, array):
    shutil.copytree(clips / "hiss", tmp_path / "clips/hiss")
    settings = SynthSettings(0.4, overlap=1)
    synthesise([tmp_path / "clips"], [], load_array(array), tmp_path / "set", settings)
    errors_deg = []
    for recording in read_data_set([tmp_path / "set"], None, 1).split("train"):
        audio, rate_hz = soundfile.read(recording.audio)
        with Listener(array, sample_rate_hz=rate_hz) as listener:
            ends = [m for m in listener.process(audio) + listener.flush() if m["phase"] == "end"]
        for start_s, _, _, *angles in recording.spans:
            event = min(ends, key=lambda each, start_s=start_s: abs(each["onset"] - start_s))
            found = unit_vector(event["azimuth"], event["elevation"])
            errors_deg.append(angle_deg(found, unit_vector(*angles)))
    assert len(errors_deg) >= 3
    assert np.median(errors_deg) < 8


def test_a_seed_repeats_a_set_in_the_tau_layout(clips, tmp_path):
    def make(name, seed):
        synthesise([clips], [], load_array("ambix"), tmp_path / name, SynthSettings(0.2, seed))
        return [each.read_bytes() for each in sorted((tmp_path / name).glob("*_dev/split?_ir*"))]

    first = make("first", 1)
    assert len(first) == 8
    assert first == make("again", 1) != make("other", 2)
    with pytest.raises(EdgeError, match="not empty"):
        make("first", 1)


def test_no_clip_is_in_two_splits_even_when_it_is_given_twice(clips):
    splits = deal_clips([clips, clips], [])
    dealt = [c.fingerprint for split in splits.values() for each in split.values() for c in each]
    assert len(dealt) == len(set(dealt)) == 24
    assert all(len(split) == 3 for split in splits.values())
    with pytest.raises(EdgeError, match="too few"):
        deal_clips([clips], [clips])


def test_measured_rooms_give_their_decay_and_stay_in_one_split(tmp_path):
    rng, time_s = np.random.default_rng(0), np.arange(24000) / 16000
    for name, rt60_s in {"a": 0.2, "b": 1.0}.items():
        decay = rng.normal(0, 0.05, len(time_s)) * 10 ** (-3 * time_s / rt60_s)
        soundfile.write(tmp_path / f"{name}.wav", np.append(0.9, decay), 16000)
    dealt = deal_rooms(read_responses([tmp_path, tmp_path]), FOUR_FOLDS)
    rt60s_s = [measured_room(each, rng).rt60_s for rooms in dealt.values() for each in rooms]
    assert rt60s_s == pytest.approx([0.2, 1.0], rel=0.2)
    soundfile.write(tmp_path / "c.wav", np.zeros(8000), 16000)
    with pytest.raises(EdgeError, match=r"c\.wav: has no echo"):
        read_responses([tmp_path])
