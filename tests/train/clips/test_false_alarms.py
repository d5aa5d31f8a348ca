"""Thresholds and hard negatives, with the starter, and sirens where there should be none."""

from functools import partial

import numpy as np

from edge.demo import sounds
from edge.inference.bundle import load_bundle
from edge.inference.onnx_backend import OnnxBackend
from train.clips.hard_negatives import hard_negatives
from train.clips.start import read_start, starting_network
from train.clips.thresholds import FalseAlarms, false_alarms
from train.sets.clip import make_clip


def test_a_threshold_is_the_lowest_that_keeps_to_the_budget():
    found = FalseAlarms({"a": [0.5, 0.9, 0.7, 0.3], "b": []}, hours=2)
    assert [found.threshold("a", per_hour, 0.4) for per_hour in (0, 1, 9)] == [0.91, 0.51, 0.4]
    assert found.threshold("b", 0, 0.4) == 0.4
    assert found.per_hour({"a": 0.51, "b": 0.4}) == 1


def test_false_alarms_are_counted_in_the_pipeline():
    bundle, rng = load_bundle(), np.random.default_rng(0)
    ambience = np.concatenate([np.pad(sounds.siren(rng), 3 * 16000) for _ in range(2)])
    open_backend = partial(OnnxBackend, bundle.read("fp32.onnx"), "fp32", 3)
    found = false_alarms(bundle.manifest, open_backend, [ambience])
    assert found.per_hour({"siren": 0.3}) == 2 * 3600 / 18
    assert found.per_hour({"gunshot": 0.5}) == 0


def test_the_clips_that_a_network_would_name_are_hard_negatives():
    start, rng = read_start("starter"), np.random.default_rng(0)
    description, network = starting_network(start.description, start)
    made = [sounds.siren(rng, 2), sounds.knock(rng), sounds.hiss(rng)]
    [hard] = hard_negatives(network, description, [make_clip(e, 16000) for e in made], ["siren"])
    assert len(hard.samples) > 1.9 * 16000
