import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from edge.demo import sounds
from edge.inference.bundle import STARTER, load_bundle
from edge.inference.manifest import PRECISIONS
from export import lowering
from export.graph import step_graph
from export.measure import Comparison, calibration_feeds
from export.precisions import layers, to_int8
from export.rules import faults
from firmware_config.errors import CheckFailed
from tests.support.commands import assert_refused, run
from tests.support.events import MILD, TETRA, hear
from tools.scenes import Source, render
from train.run import load_run


def test_a_trained_bundle_names_its_classes(exported_bundle):
    rng = np.random.default_rng(50)
    made = [sounds.siren(rng), sounds.knock(rng), sounds.hiss(rng)]
    audio = render(
        TETRA, [Source(each, 1 + 5 * n, 90 * n) for n, each in enumerate(made)], 14, MILD
    )
    labels = [event["label"] for event in hear(TETRA, audio, model=exported_bundle)]
    assert labels == ["sirène", "door knock", "unknown"]


def test_streaming_equals_the_whole_clip_and_every_precision_is_scored(exported_bundle):
    scores = load_bundle(exported_bundle).manifest.scores
    assert scores["fp32"]["drift"] < 1e-5
    for precision in PRECISIONS:
        assert scores[precision]["f_score"] >= scores["checkpoint"]["f_score"] - 0.01


def test_each_file_has_its_precision_and_no_trace_of_this_machine(exported_bundle):
    fp16, int8 = (onnx.load(exported_bundle / f"{name}.onnx").graph for name in ("fp16", "int8"))
    assert onnx.TensorProto.FLOAT16 in {each.data_type for each in fp16.initializer}
    assert "QuantizeLinear" in {node.op_type for node in int8.node}
    for path in exported_bundle.iterdir():
        assert b"site-packages" not in path.read_bytes()


def test_the_most_sensitive_layer_is_spared_first(trained_run, monkeypatch):
    loaded = load_run(trained_run)
    network, description, examples = loaded.network, loaded.description, loaded.held_out[:30]
    graph, feeds = (
        step_graph(network, description),
        calibration_feeds(network, description, examples),
    )
    comparison, fragile = Comparison(network, description, examples), layers(graph, "int8")[2]
    assert any(feed["state"].any() for feed in feeds)

    def lower(spared):
        lowered = to_int8(graph, spared, feeds)
        if fragile not in spared:
            [layer] = (node for node in lowered.graph.node if node.name == fragile)
            [bias] = (each for each in lowered.graph.initializer if each.name == layer.input[2])
            bias.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(bias) + 2, bias.name))
        return lowered

    _, scores = lowering.lower_within_bounds(graph, "int8", lower, comparison, comparison)
    assert scores["kept_in_fp32"][0] == fragile
    monkeypatch.setitem(lowering.BOUNDS, "int8", lowering.Bounds(-1, 0))
    with pytest.raises(CheckFailed):
        lowering.lower_within_bounds(graph, "int8", lower, comparison, comparison)


def test_export_refuses_a_missing_run_and_a_folder_of_other_things(trained_run, tmp_path):
    assert_refused(run("edge-export", tmp_path, "--out", tmp_path / "out"), "not a finished run")
    assert not (tmp_path / "out").exists()
    assert_refused(run("edge-export", trained_run, "--out", trained_run), "is not a bundle")


@pytest.mark.parametrize("precision", PRECISIONS)
def test_the_starter_obeys_the_rules(precision):
    assert faults(onnx.load(STARTER / f"{precision}.onnx")) == []


@pytest.mark.parametrize(
    "cause",
    ["STFT", "opset 21", "not static", "zero point", "positive", "axis 0", "bias", "whole tensor"],
)
def test_each_broken_rule_is_found(cause):
    model = onnx.load(STARTER / "int8.onnx")
    makers = {node.output[0]: node for node in model.graph.node}
    conv = next(n for n in model.graph.node if n.op_type == "Conv" and n.input[1] in makers)
    activation, weight = makers[conv.input[0]], makers[conv.input[1]]

    def replace(name, value):
        [tensor] = (each for each in model.graph.initializer if each.name == name)
        tensor.CopyFrom(numpy_helper.from_array(value, name))

    match cause:
        case "STFT":
            conv.op_type = "STFT"
        case "opset 21":
            model.opset_import[0].version = 21
        case "not static":
            model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = "batch"
        case "zero point":
            replace(activation.input[2], np.array(3, np.int8))
        case "positive":
            replace(activation.input[1], np.array(0, np.float32))
        case "axis 0":
            weight.attribute[0].CopyFrom(helper.make_attribute("axis", 1))
        case "bias":
            conv.input[2] = conv.input[1]
        case "whole tensor":
            replace(activation.input[1], np.ones(4, np.float32))
    assert cause in " ".join(faults(model))
