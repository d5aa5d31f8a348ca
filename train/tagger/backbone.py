"""Read the layers and the labels out of a TensorFlow Lite MobileNet with int8 weights."""

import io
import zipfile
from dataclasses import dataclass

import numpy as np
import tflite

_OPERATORS = tflite.BuiltinOperator


@dataclass(frozen=True)
class Layer:
    """A convolution with "same" padding, or a dense layer."""

    weights: np.ndarray  # (outputs, inputs in a group, height, width), or (outputs, inputs).
    weight_scales: np.ndarray  # For each output, the step between the file's integers.
    bias: np.ndarray
    input_range: tuple[float, float]  # The file's integers clip here; that is also its ReLU6.
    stride: int = 1


@dataclass(frozen=True)
class Backbone:
    convolutions: list[Layer]
    top: float  # Where the last convolution's output clips. Its mean is the embedding.
    classifier: Layer
    labels: tuple[str, ...]


def read_backbone(content: bytes) -> Backbone:
    """The operators before the first convolution make the log-mel, which numpy does here."""
    model = tflite.Model.GetRootAs(content)
    graph = model.Subgraphs(0)
    convolutions = []
    for operator in map(graph.Operators, range(graph.OperatorsLength())):
        kind = model.OperatorCodes(operator.OpcodeIndex()).BuiltinCode()
        tensors = [graph.Tensors(each) for each in operator.InputsAsNumpy()]
        if kind == _OPERATORS.CONV_2D:
            stride = _stride(operator, tflite.Conv2DOptions())
            convolutions.append(_layer(model, tensors, (0, 3, 1, 2), stride))
        elif kind == _OPERATORS.DEPTHWISE_CONV_2D:
            stride = _stride(operator, tflite.DepthwiseConv2DOptions())
            convolutions.append(_layer(model, tensors, (3, 0, 1, 2), stride))
        elif kind == _OPERATORS.MEAN:
            top = _range(tensors[0])[1]
        elif kind == _OPERATORS.FULLY_CONNECTED and convolutions:
            classifier = _layer(model, tensors, (0, 1))
    with zipfile.ZipFile(io.BytesIO(content)) as metadata:
        labels = metadata.read(metadata.namelist()[0]).decode().splitlines()
    return Backbone(convolutions, top, classifier, tuple(labels))


def _stride(
    operator: tflite.Operator, options: tflite.Conv2DOptions | tflite.DepthwiseConv2DOptions
) -> int:
    table = operator.BuiltinOptions()
    options.Init(table.Bytes, table.Pos)
    return options.StrideH()


def _layer(
    model: tflite.Model, tensors: list[tflite.Tensor], axes: tuple[int, ...], stride: int = 1
) -> Layer:
    source, kernel, bias = tensors
    integers = model.Buffers(kernel.Buffer()).DataAsNumpy().view(np.int8)
    integers = integers.reshape(kernel.ShapeAsNumpy()).transpose(axes)
    scales = np.resize(kernel.Quantization().ScaleAsNumpy(), len(integers))
    sums = model.Buffers(bias.Buffer()).DataAsNumpy().view("<i4").astype(np.float32)
    return Layer(
        (integers.T * scales).T,
        scales,
        sums * bias.Quantization().ScaleAsNumpy(),
        _range(source),
        stride,
    )


def _range(tensor: tflite.Tensor) -> tuple[float, float]:
    scale, zero = tensor.Quantization().Scale(0), tensor.Quantization().ZeroPoint(0)
    return (-128 - zero) * scale, (127 - zero) * scale
