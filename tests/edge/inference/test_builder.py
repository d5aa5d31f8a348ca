"""Real builds by TensorRT-RTX, which needs no GPU. Its engines cannot be run here."""

import platform

import onnx
import pytest
from onnx import TensorProto, helper

from edge.inference.bundle import load_bundle
from edge.inference.manifest import PRECISIONS
from edge.inference.trt.builder import build_plan
from edge.inference.trt.library import TensorRtError
from export.graph import step_graph
from export.precisions import layers, to_fp16, to_int8
from export.rules import faults
from tests.support.models import random_feeds, untrained
from tests.support.wide import wide_bundle
from train.models import MODELS, build_network

SMALL = {"width": 8, "gru_units": 8, "mel_bands": 32}
pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="TensorRT-RTX is x86 only")


@pytest.fixture(scope="module")
def trt():
    import tensorrt_rtx_libs  # noqa: F401, I001  It must be loaded first.
    import tensorrt_rtx_bindings

    return tensorrt_rtx_bindings


@pytest.mark.parametrize("precision", PRECISIONS)
def test_the_starter_builds_and_its_timing_cache_is_taken_back(trt, precision, capfd):
    graph = load_bundle().read(f"{precision}.onnx")
    first = build_plan(trt, graph)
    assert len(first.plan) > 500_000
    assert len(build_plan(trt, graph, first.timing_cache).plan) > 500_000
    assert len(build_plan(trt, graph, b"damaged").plan) > 500_000
    assert capfd.readouterr().out == ""


@pytest.mark.parametrize("model", [name for name in MODELS if name != "two-stage"])
def test_every_model_builds_in_every_precision_with_and_without_spared_layers(trt, model):
    """The two-stage network is TDCAM with parts left out."""
    description = untrained(model, window=64 if model == "tdcam" else 16, **SMALL)
    network = build_network(description).eval()
    graph, feeds = step_graph(network, description), random_feeds(network, description)
    graphs = [graph]
    for spared in ([], layers(graph, "fp16")[::2]):
        graphs += [to_fp16(graph, spared), to_int8(graph, spared, feeds)]
    for each in graphs:
        onnx.checker.check_model(each, full_check=True)
        assert faults(each) == []
        assert len(build_plan(trt, each.SerializeToString()).plan) > 50_000


def test_the_tagger_builds_in_every_precision(trt, tmp_path):
    tagger = load_bundle(wide_bundle(tmp_path)).tagger
    for precision in PRECISIONS:
        assert len(build_plan(trt, tagger.read(f"{precision}.onnx")).plan) > 500_000


def test_the_parsers_complaint_is_passed_on(trt):
    tensors = [helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, 8, 1]) for name in "xy"]
    graph = helper.make_graph([helper.make_node("DFT", ["x"], ["y"])], "", tensors[:1], tensors[1:])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 19)], ir_version=9)
    with pytest.raises(TensorRtError, match=r"cannot read the graph: .+"):
        build_plan(trt, model.SerializeToString())
