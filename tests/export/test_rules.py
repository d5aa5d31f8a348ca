import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

from export.precisions import to_fp16
from export.rules import faults


def one_layer(operator, dtype, shape, weights, **attributes):
    element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    constants = [numpy_helper.from_array(each, name) for name, each in weights.items()]
    graph = helper.make_graph(
        [helper.make_node(operator, ["x", *weights], ["y"], "layer", **attributes)],
        "one layer",
        [helper.make_tensor_value_info("x", element, shape)],
        [helper.make_tensor_value_info("y", element, [1])],
        constants,
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 19)], ir_version=9)


def gru(dtype):
    weights = {name: np.ones((1, 6, 2), dtype) for name in "wr"}
    return one_layer("GRU", dtype, [1, 1, 2], weights, hidden_size=2)


def test_a_gru_must_stay_in_fp32_and_lowering_leaves_it_so():
    assert faults(gru(np.float16)) == ["layer: this GRU must stay in FP32"]
    half = to_fp16(gru(np.float32), [])
    assert faults(half) == []
    assert {each.data_type for each in half.graph.initializer} == {TensorProto.FLOAT}


@pytest.mark.parametrize(("alpha", "count"), [(1.0, 0), (0.5, 1)])
def test_an_fp16_gemm_must_not_be_scaled(alpha, count):
    weights = {"w": np.ones((2, 2), np.float16)}
    assert len(faults(one_layer("Gemm", np.float16, [1, 2], weights, alpha=alpha))) == count


def test_an_exponent_must_not_be_an_integer():
    assert faults(one_layer("Pow", np.float32, [1], {"e": np.array(2)}))
    assert not faults(one_layer("Pow", np.float32, [1], {"e": np.array(2, np.float32)}))
