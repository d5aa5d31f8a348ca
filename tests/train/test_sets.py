import shutil

import numpy as np
import pytest
import soundfile

from edge.fixed_array.features import FeatureExtractor
from edge.frontend.stream import SpectrumStream
from firmware_config.array_file import load_array
from firmware_config.errors import EdgeError
from firmware_config.geometry import Geometry
from tests.support.models import untrained
from train.clips.from_set import cut_libraries
from train.models.recipe import Recipe
from train.sets.cache import FeatureCache
from train.sets.choose import read_data_set, read_for_scoring


def names(data):
    return {split: [each.audio.stem for each in files] for split, files in data.splits.items()}


def test_the_folds_are_the_papers(scenes):
    for fold, expected in {1: "3421", 2: "1432", 3: "1243", 4: "2314"}.items():
        found = names(read_data_set([scenes], None, fold))
        assert "".join(name[5] for files in found.values() for name in files) == expected


def later_set(root, files, labels="0,1,0,10,-20\n1,1,0,15,-20\n"):
    for name in files:
        for folder, suffix, text in (("mic_dev", "wav", ""), ("metadata_dev", "csv", labels)):
            path = root / folder / f"{name}.{suffix}"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
    return root


@pytest.mark.parametrize(
    ("files", "classes"),
    [
        ([f"fold{n}_room1_mix001_ov1" for n in (3, 2, 1)], 14),
        (["dev-train/fold1_room1_mix001", "dev-val/fold5_r1_mix001", "dev-test/fold6_r1_mix1"], 12),
        (["dev-train-tau/fold3_room6_mix1", "dev-train-sony/fold3_m", "dev-test-tau/fold4_m"], 13),
    ],
)
def test_each_later_year_has_its_classes_and_splits(tmp_path, files, classes):
    data = read_data_set([later_set(tmp_path, files)], None, 1)
    assert (len(data.classes), data.metrics, data.array.name) == (classes, "dcase2023", "tau-mic")
    assert list(names(data).values()) == [[each.rpartition("/")[2]] for each in files]
    assert np.allclose(data.split("test")[0].spans, [[0, 0.1, 1, 10, -20], [0.1, 0.2, 1, 15, -20]])


def test_an_evaluation_set_has_the_classes_of_its_year(tmp_path):
    def evaluation_set(description):
        data, [recording] = read_for_scoring([tmp_path], None, "eval", description)
        assert (recording.audio.name, len(recording.spans)) == ("mix001.wav", 2)
        return data.classes

    later_set(tmp_path, ["mix001"])
    for kind in ("mic", "metadata"):
        (tmp_path / f"{kind}_dev").rename(tmp_path / f"{kind}_eval")
    with pytest.raises(EdgeError, match="which year"):
        evaluation_set(untrained("causal"))
    later_set(tmp_path, ["fold3_room1_mix001_ov1"])
    classes = evaluation_set(untrained("causal"))
    assert len(classes) == 14
    shutil.rmtree(tmp_path / "metadata_dev")
    assert evaluation_set(untrained("tdcam", classes)) == classes


def test_a_bad_label_file_is_named_with_its_line(scenes, tmp_path):
    copy = shutil.copytree(scenes, tmp_path / "set")
    [labels] = copy.glob("metadata_dev/split3*")
    labels.write_text(labels.read_text().splitlines()[0] + "\nhiss,1,2,0,0,1\nmoo,1,2,0,0,1\n")
    with pytest.raises(EdgeError, match=rf"{labels.name}, line 3: unknown class 'moo'"):
        read_data_set([copy], None, 1)
    labels.unlink()
    with pytest.raises(EdgeError, match=f"{labels.name} is missing"):
        read_data_set([copy], None, 1)
    with pytest.raises(EdgeError, match="another array"):
        read_data_set([scenes], load_array("respeaker-usb"), 1)
    with pytest.raises(EdgeError, match=r"fold3_a.csv, line 1: the last three columns could be"):
        read_data_set([later_set(tmp_path / "later", ["fold3_a"], "0,1,0,1,0,0\n")], None, 1)


def test_the_cache_holds_the_devices_features_and_follows_the_file(tmp_path):
    array, settings, inputs = (
        load_array("tau-mic"),
        Recipe().front_end,
        ("gcc_phat", "band_directions"),
    )
    for seed in (0, 1):
        audio = np.random.default_rng(seed).integers(-999, 999, (48000 + seed, 4), np.int16)
        soundfile.write(tmp_path / "a.wav", audio, 48000)
        [cached] = FeatureCache(settings, inputs, array).fill([tmp_path / "a.wav"])
        live = FeatureExtractor(settings, inputs, Geometry(array))(
            SpectrumStream(settings, array, 48000, 4).process(audio)
        )
        assert np.array_equal(cached.read(40, 30), live[:, 40:70].astype(np.float16))


def test_recordings_with_only_a_direction_are_split_by_time_and_lose_their_pauses(tmp_path):
    audio = np.random.default_rng(0).normal(0, 1e-4, (64000, 4))
    audio[16000:48000] *= 1000
    soundfile.write(tmp_path / "left.wav", audio, 16000)
    (tmp_path / "directions.csv").write_text("File,Azimuth,Elevation\r\nleft.wav,270,10\r\n")
    data = read_data_set([tmp_path], load_array("tau-mic"), 1)
    parts_s = [files[0].part_s for files in data.splits.values()]
    assert np.allclose(parts_s, [(1, 2.4), (2.4, 2.7), (2.7, 3)], atol=0.04)
    assert data.split("test")[0].spans[0, 3:].tolist() == [-90, 10]
    (tmp_path / "directions.csv").write_text("file,azimuth,elevation\nright.wav,0,0\n")
    with pytest.raises(EdgeError, match=r"line 2: there is no recording 'right.wav'"):
        read_data_set([tmp_path], load_array("tau-mic"), 1)


def test_the_any_array_model_gets_a_clip_of_each_lone_training_event(scenes):
    data = read_data_set([scenes], None, 1)
    training, _ = cut_libraries(data, None, 16000)
    clips = [clip for label in training.folders for folder in label for clip in folder]
    assert len(clips) == sum(len(each.spans) for each in data.split("train"))
