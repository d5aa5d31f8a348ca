import numpy as np
import pytest
import torch
from torch.nn import functional

from edge.classify.tagger_features import RATE_HZ, WINDOW_SAMPLES, log_mel
from tests.support import stand_in_yamnet as stand_in
from train.tagger.yamnet import Yamnet

NOISE = np.random.default_rng(0).normal(size=WINDOW_SAMPLES) * np.linspace(0, 1, WINDOW_SAMPLES)


def as_tensorflow_would(window):
    """The stand-in's layers in torch, from the numbers that were written into its file."""
    scale = stand_in.INPUT_SCALE
    limits = (np.array([-128, 127]) - stand_in.INPUT_ZERO) * scale
    signal = torch.tensor(log_mel(window)).clamp(*limits)
    for kind, weights, scales, bias, stride in stand_in.LAYERS:
        bias, scale = torch.tensor(bias * scales * scale).float(), stand_in.RELU6_SCALE
        if kind == "FULLY_CONNECTED":
            embedding = signal.mean((1, 2))
            return embedding, (torch.tensor(weights * scales) @ embedding + bias).sigmoid()
        depthwise = kind == "DEPTHWISE_CONV_2D"
        kernel = np.moveaxis(weights[0], 2, 0)[:, None] if depthwise else np.moveaxis(weights, 3, 1)
        if kernel.shape[2] == 3:
            signal = functional.pad(signal, (1, 1, 1, 1) if stride == 1 else (0, 1, 0, 1))
        kernel = torch.tensor(kernel * scales[:, None, None, None])
        groups = len(signal) if depthwise else 1
        signal = functional.conv2d(signal, kernel, bias, stride, groups=groups).clamp(0, 6)
    raise AssertionError


@pytest.mark.parametrize(("precision", "error"), [("fp32", 1e-4), ("fp16", 0.01), ("int8", 0.08)])
def test_the_graph_computes_what_the_file_describes(precision, error):
    yamnet = Yamnet(stand_in.STAND_IN, precision)
    assert list(yamnet.labels) == stand_in.LABELS
    for found, expected in zip(yamnet([NOISE]), as_tensorflow_would(NOISE), strict=True):
        assert expected.std() > 0.05
        assert np.abs(found[0] - expected.numpy()).max() < error * expected.max()


def test_the_features_ignore_level_and_put_a_tone_in_its_band():
    assert np.allclose(log_mel(NOISE * 1e-5), log_mel(NOISE), atol=1e-3)
    assert np.allclose(log_mel(NOISE * 0), np.log(0.001))
    # 1 kHz is 1000 mel. YAMNet's 66 band edges run from 185 to 2773 mel.
    tone = np.sin(2 * np.pi * 1000 * np.arange(WINDOW_SAMPLES) / RATE_HZ)
    assert log_mel(tone)[0].mean(axis=0).argmax() == int((1000 - 185) / (2773 - 185) * 65) - 1
