"""Lower a graph to FP16 or to explicit INT8. Inputs and outputs stay float32."""

import logging
import tempfile
import warnings
from collections.abc import Collection, Sequence
from copy import deepcopy
from pathlib import Path

import numpy as np
import onnx
from onnxruntime import quantization
from onnxruntime.transformers.float16 import convert_float_to_float16
from onnxruntime.transformers.onnx_model import OnnxModel

from export.rules import RECURRENT_OPERATORS

QUANTISED_OPERATORS = ("Conv", "MatMul", "Gemm")
_KEPT_IN_FP32 = ["Softmax", *RECURRENT_OPERATORS]


def layers(graph: onnx.ModelProto, precision: str) -> list[str]:
    """The layers with weights that this precision lowers, each of which can be spared."""
    nodes = [node for node in graph.graph.node if node.op_type in QUANTISED_OPERATORS]
    return [node.name for node in nodes if precision != "int8" or not _is_attention(node, graph)]


def _is_attention(node: onnx.NodeProto, graph: onnx.ModelProto) -> bool:
    """A convolution over means, which costs next to nothing and scales everything after it."""
    if node.op_type != "Conv":
        return False
    shapes = {each.name: each.type.tensor_type.shape.dim for each in graph.graph.value_info}
    weight, output = ([d.dim_value for d in shapes[n]] for n in (node.input[1], node.output[0]))
    return len(weight) == 3 or (weight[2:] == [1, 1] and 1 in output[2:])


def to_fp16(graph: onnx.ModelProto, spared: Collection[str]) -> onnx.ModelProto:
    # The converter would declare a spared layer's weights FP16 here, and leave them FP32.
    graph, weights = deepcopy(graph), {each.name for each in graph.graph.initializer}
    for declared in [each for each in graph.graph.value_info if each.name in weights]:
        graph.graph.value_info.remove(declared)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # It reports each weight too small for FP16.
        half = convert_float_to_float16(
            graph, keep_io_types=True, op_block_list=_KEPT_IN_FP32, node_block_list=list(spared)
        )
    OnnxModel.graph_topological_sort(half.graph)
    return half


class _Feeds(quantization.CalibrationDataReader):
    def __init__(self, feeds: Sequence[dict[str, np.ndarray]]) -> None:
        self._feeds = iter(feeds)

    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(self._feeds, None)


def to_int8(
    graph: onnx.ModelProto, spared: Collection[str], feeds: Sequence[dict[str, np.ndarray]]
) -> onnx.ModelProto:
    """Symmetric Q/DQ with a float bias, which is the form that TensorRT takes."""
    lowered = [name for name in layers(graph, "int8") if name not in spared]
    if not lowered:
        return graph
    with tempfile.TemporaryDirectory() as folder:
        source, target = Path(folder, "fp32.onnx"), Path(folder, "int8.onnx")
        onnx.save(graph, source)
        logging.disable(logging.WARNING)  # It advises, on the root logger, steps already taken.
        try:
            quantization.quantize_static(
                source,
                target,
                _Feeds(feeds),
                op_types_to_quantize=list(QUANTISED_OPERATORS),
                nodes_to_quantize=lowered,
                per_channel=True,
                reduce_range=True,  # Full-range weights overflow the 16-bit sums of older x86.
                activation_type=quantization.QuantType.QInt8,
                weight_type=quantization.QuantType.QInt8,
                extra_options={
                    "ActivationSymmetric": True,
                    "WeightSymmetric": True,
                    "QuantizeBias": False,
                    "AddQDQPairToWeight": True,
                    # onnxruntime runs a convolution in integers only if its output is quantised.
                    "OpTypesToExcludeOutputQuantization": ["MatMul", "Gemm"],
                },
            )
        finally:
            logging.disable(logging.NOTSET)
        return onnx.load(target)
