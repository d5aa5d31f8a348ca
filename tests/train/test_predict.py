import numpy as np
import pytest
import soundfile
import torch

from tests.support.models import TINY, untrained
from train.evaluation.choose import Model
from train.evaluation.model import TorchBackend
from train.evaluation.predict import predict_fixed_array
from train.models import build_network
from train.sets.cache import FeatureCache


def test_windows_in_batches_give_what_single_windows_give(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    torch.manual_seed(0)
    description = untrained("tdcam", **TINY).model_copy(update={"thresholds": {"a": 0, "b": 0}})
    noise = np.random.default_rng(0).normal(0, 0.05, (3 * 32000 + 500, 4))
    soundfile.write(tmp_path / "a.wav", noise, 32000)
    cache = FeatureCache(
        description.front_end, description.fixed_array.inputs, description.fixed_array.array
    )
    [cached] = cache.fill([tmp_path / "a.wav"])
    backend = TorchBackend(build_network(description))
    single = predict_fixed_array(Model(description, backend), cached, undivided=False)
    monkeypatch.setattr("train.evaluation.predict._GPU_BATCH_FRAMES", 256)
    in_fours = Model(description, backend, on_gpu=True)
    assert len(np.unique(single[:, 3])) > 10
    assert single[-1, 1] > 3
    assert predict_fixed_array(in_fours, cached, undivided=False) == pytest.approx(single, abs=1e-4)
