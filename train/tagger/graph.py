"""Write the tagger as an ONNX graph, in the form that both TensorRT and onnxruntime take."""

from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from edge.classify.tagger_features import FEATURES_SHAPE
from edge.inference.backend import INPUT_NAMES, OUTPUT_NAMES
from edge.inference.manifest import Precision
from train.tagger.backbone import Backbone, Layer

_OPSET, _IR_VERSION = 19, 9


class GraphWriter:
    """Each method adds nodes, and returns the name of their result."""

    def __init__(self, precision: Precision) -> None:
        self._precision = precision
        self._float = np.dtype(np.float16 if precision == "fp16" else np.float32)
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []

    def add(self, operator: str, *inputs: str | np.ndarray, **attributes: Any) -> str:
        name = f"{operator}_{len(self._nodes)}"
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        self._nodes.append(helper.make_node(operator, names, [name], name, **attributes))
        return name

    def embedding(self, backbone: Backbone) -> str:
        """(1, width) in float32, from the graph's input."""
        signal, size = self._cast(INPUT_NAMES[0], self._float), np.array(FEATURES_SHAPE[1:])
        channels = FEATURES_SHAPE[0]
        for layer in backbone.convolutions:
            # TensorFlow's "same" puts the odd row and column of padding last.
            reduced = -(-size // layer.stride)
            padding = np.maximum((reduced - 1) * layer.stride + layer.weights.shape[2:] - size, 0)
            signal = self.add(
                "Conv",
                self._limited(signal, *layer.input_range),
                self._weights(layer),
                layer.bias.astype(self._float),
                group=channels // layer.weights.shape[1],
                strides=[layer.stride] * 2,
                pads=[*(padding // 2).tolist(), *(padding - padding // 2).tolist()],
            )
            size, channels = reduced, len(layer.weights)
        signal = self._cast(self._limited(signal, 0, backbone.top), np.dtype(np.float32))
        return self.add("Flatten", self.add("GlobalAveragePool", signal))

    def dense(self, signal: str, weights: np.ndarray, bias: np.ndarray) -> str:
        """In float32 at every precision, since it costs little beside the convolutions."""
        weights, bias = weights.astype(np.float32), bias.astype(np.float32)
        return self.add("Gemm", signal, weights, bias, transB=1)

    def model(self, scores: str, width: int) -> onnx.ModelProto:
        """The tagger remembers nothing, so its state is one number that passes through."""
        shapes = [(1, *FEATURES_SHAPE), (1,), (1, width), (1,)]
        tensors = [
            helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)
            for name, shape in zip(INPUT_NAMES + OUTPUT_NAMES, shapes, strict=True)
        ]
        ends = [
            helper.make_node("Identity", [source], [name], name)
            for source, name in zip((scores, INPUT_NAMES[1]), OUTPUT_NAMES, strict=True)
        ]
        graph = helper.make_graph(
            self._nodes + ends, "tagger", tensors[:2], tensors[2:], self._constants
        )
        opsets = [helper.make_opsetid("", _OPSET)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=_IR_VERSION)

    def _constant(self, value: np.ndarray) -> str:
        self._constants.append(numpy_helper.from_array(value, f"constant_{len(self._constants)}"))
        return self._constants[-1].name

    def _cast(self, signal: str, to: np.dtype) -> str:
        if self._precision != "fp16":
            return signal
        return self.add("Cast", signal, to=helper.np_dtype_to_tensor_dtype(to))

    def _limited(self, signal: str, low: float, high: float) -> str:
        if self._precision != "int8":
            return self.add("Clip", signal, np.array(low, self._float), np.array(high, self._float))
        scale = np.array(max(-low, high) / 127, np.float32)
        if low == 0:
            # Between two roundings, onnxruntime runs the convolution before it in integers.
            signal = self.add("Relu", self._rounded(signal, scale))
        return self._rounded(signal, scale)

    def _weights(self, layer: Layer) -> str | np.ndarray:
        if self._precision != "int8":
            return layer.weights.astype(self._float)
        return self._rounded(layer.weights, layer.weight_scales, axis=0)

    def _rounded(self, signal: str | np.ndarray, scale: np.ndarray, **axis: int) -> str:
        zero = np.zeros(scale.shape, np.int8)
        integers = self.add("QuantizeLinear", signal, scale, zero, **axis)
        return self.add("DequantizeLinear", integers, scale, zero, **axis)
