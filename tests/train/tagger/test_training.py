"""On the stand-in's random features, which are enough to tell a siren from a hiss."""

from dataclasses import replace

import numpy as np
import pytest
import soundfile

from edge.demo import sounds
from export.command import export_command
from tests.support.events import MILD, SQUARE, hear, one_burst
from tests.support.stand_in_yamnet import STAND_IN
from tests.support.wide import wide_model
from tools.scenes import Source, render
from train.tagger.head import pack
from train.tagger.model import WideModel
from train.tagger.windows import sliding_windows
from train.tagger.yamnet import Yamnet
from train.training import train

RNG = np.random.default_rng(1)
YAMNET = Yamnet(STAND_IN)
RING = render(SQUARE, [Source(sounds.phone(RNG), 1, 60, 20)], 4, MILD)


@pytest.fixture
def cats(tmp_path, monkeypatch):
    """A run that calls everything a cat, and whose replay holds ringing phones."""
    monkeypatch.setattr("train.tagger.training._STEPS", 5000)
    monkeypatch.setattr("train.clips.other_sounds._CLIPS_OF_A_KIND", 1)
    rings = [render(SQUARE, [Source(sounds.phone(RNG), 0, 0, 0)], 1.6, MILD) for _ in range(8)]
    windows = np.concatenate([sliding_windows(each[:, 0], 1500) for each in rings])
    model = wide_model(cat=2)
    (tmp_path / "cats").mkdir()
    replace(model, head=replace(model.head, replay=pack(YAMNET(windows)[0]))).save_run(
        tmp_path / "cats"
    )
    return tmp_path / "cats"


def taught(start, name, **options):
    """The bundle after a training on a folder of hisses with this name."""
    (folder := start.parent / "clips" / name).mkdir(parents=True)
    for number in range(4):
        soundfile.write(folder / f"{number}.wav", sounds.hiss(RNG) / 9, 16000)
    run, bundle = start.parent / "run", start.parent / "bundle"
    train([folder.parent], run, model="causal", start=str(start), minutes=0.04, **options)
    export_command(str(run), bundle)
    return bundle


def labels(audio, bundle):
    return [each["label"] for each in hear(SQUARE, audio, model=bundle)]


def test_mistakes_alone_lose_their_name_and_no_class_rises_for_any_sound(cats):
    bundle = taught(cats, "unknown")
    assert labels(one_burst(), bundle) == ["unknown"]
    assert labels(RING, bundle) == ["cat"]
    old, new = WideModel.load(cats), WideModel.load(bundle)
    assert new.description == old.description
    anything = RNG.exponential(size=(500, 1024)).astype(np.float32)
    before, after = (each.head.logits(anything, YAMNET.classifier) for each in (old, new))
    assert (after <= before + 1e-4).all()


@pytest.mark.parametrize("keep", [True, False])
def test_a_new_class_joins_the_old_ones_only_if_they_are_kept(cats, keep):
    bundle = taught(cats, "steam", keep_classes=keep)
    old = WideModel.load(cats).description.classes
    assert WideModel.load(bundle).description.classes == (*old * keep, "steam")
    assert labels(one_burst(), bundle) == ["steam"]
    assert labels(RING, bundle) == ["cat" if keep else "unknown"]
