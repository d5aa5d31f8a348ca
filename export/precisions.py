"""Lower a graph to FP16 or to explicit INT8. Inputs and outputs stay float32."""

import logging
import tempfile
import warnings
from collections.abc import Collection, Sequence
from pathlib import Path

import numpy as np
import onnx
from onnxruntime import quantization
from onnxruntime.transformers.float16 import convert_float_to_float16
from onnxruntime.transformers.onnx_model import OnnxModel

QUANTISED_OPERATORS = ("Conv", "MatMul", "Gemm")  # TensorRT has no INT8 GRU.
_HALVED_OPERATORS = (*QUANTISED_OPERATORS, "GRU")


def layers(graph: onnx.ModelProto, precision: str) -> list[str]:
    """The layers with weights that this precision lowers, each of which can be spared."""
    operators = QUANTISED_OPERATORS if precision == "int8" else _HALVED_OPERATORS
    return [node.name for node in graph.graph.node if node.op_type in operators]


def to_fp16(graph: onnx.ModelProto, spared: Collection[str]) -> onnx.ModelProto:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # It reports each weight too small for FP16.
        half = convert_float_to_float16(
            graph, keep_io_types=True, op_block_list=["Softmax"], node_block_list=list(spared)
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
    if set(layers(graph, "int8")) <= set(spared):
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
                nodes_to_exclude=list(spared),
                per_channel=True,
                activation_type=quantization.QuantType.QInt8,
                weight_type=quantization.QuantType.QInt8,
                extra_options={
                    "ActivationSymmetric": True,
                    "WeightSymmetric": True,
                    "QuantizeBias": False,
                    "AddQDQPairToWeight": True,
                    "OpTypesToExcludeOutputQuantization": list(QUANTISED_OPERATORS),
                },
            )
        finally:
            logging.disable(logging.NOTSET)
        return onnx.load(target)
