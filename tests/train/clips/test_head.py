"""Teaching the starter more, without the clips that it first learnt from."""

import shutil

import numpy as np
import pytest

from edge.demo import sounds
from edge.inference.bundle import load_bundle
from firmware_config.errors import EdgeError
from tests.support.events import MILD, TETRA, hear
from tools.scenes import Source, render
from train.evaluation.model import TorchBackend
from train.run import load_run
from train.training import train


@pytest.fixture(autouse=True)
def _few_held_out_examples(monkeypatch):
    monkeypatch.setattr("train.clips.training._HELD_OUT_EXAMPLES_PER_CLASS", 20)


def labels(model=None):
    rng = np.random.default_rng(50)
    made = [sounds.siren(rng), sounds.knock(rng), sounds.hiss(rng)]
    sources = [Source(each, 1 + 5 * n, 90 * n) for n, each in enumerate(made)]
    return [event["label"] for event in hear(TETRA, render(TETRA, sources, 14, MILD), model=model)]


def taught(clips, tmp_path, folder, name, **options):
    shutil.copytree(clips / folder, tmp_path / "clips" / name)
    train([tmp_path / "clips"], tmp_path / "run", model="causal", minutes=0.12, **options)
    run = load_run(tmp_path / "run")
    return run.description, TorchBackend(run.network)


def test_wrong_alerts_alone_are_unlearnt_and_the_rest_is_kept(clips, tmp_path):
    model = taught(clips, tmp_path, "sirène", "unknown")
    assert labels() == ["siren", "knock", "unknown"]
    assert labels(model) == ["unknown", "knock", "unknown"]
    assert model[0].thresholds == load_bundle().manifest.thresholds


def test_a_class_is_added_to_the_starters(clips, tmp_path):
    model = taught(clips, tmp_path, "hiss", "leak", keep_classes=True)
    assert labels(model) == ["siren", "knock", "leak"]


def test_classes_cannot_be_kept_from_scratch(clips, tmp_path):
    with pytest.raises(EdgeError, match="that model as --start"):
        train([clips], tmp_path, model="causal", keep_classes=True, start="scratch")
