"""A small TensorFlow Lite file with random weights, laid out as Google's YAMNet is."""

import io
import zipfile

import flatbuffers
import numpy as np
import tflite

from edge.inference.bundle import checksum

LABELS = ["Walk, footsteps", "Bicycle bell", *(f"Label {number}" for number in range(519))]
INPUT_SCALE, INPUT_ZERO, RELU6_SCALE = 0.048, 16, 6 / 255
_OPERATORS = tflite.BuiltinOperator


def _layer(rng, kind, shape, stride):
    """Its operator, integer weights in the file's order, their scales, integer bias and stride."""
    outputs = shape[-1] if kind == "DEPTHWISE_CONV_2D" else shape[0]
    scales = rng.uniform(0.015, 0.025, 1 if kind == "FULLY_CONNECTED" else outputs)
    scales /= np.sqrt(np.prod(shape) / outputs)
    weights = rng.integers(-127, 128, shape, np.int8)
    return kind, weights, scales.astype("f"), rng.integers(-900, 900, outputs, np.int32), stride


_RNG = np.random.default_rng(0)
LAYERS = [
    _layer(_RNG, "CONV_2D", (32, 3, 3, 1), 2),
    _layer(_RNG, "DEPTHWISE_CONV_2D", (1, 3, 3, 32), 1),
    _layer(_RNG, "DEPTHWISE_CONV_2D", (1, 3, 3, 32), 2),
    _layer(_RNG, "CONV_2D", (1024, 1, 1, 32), 2),
    _layer(_RNG, "FULLY_CONNECTED", (521, 1024), 1),
]


class _Writer:
    def __init__(self):
        self.builder = flatbuffers.Builder()
        self.buffers, self.tensors, self.operators, self.codes = [self.table("Buffer")], [], [], []

    def table(self, kind, **fields):
        builder = self.builder
        for name, value in fields.items():
            if isinstance(value, np.ndarray):
                fields[name] = builder.CreateNumpyVector(value)
            elif isinstance(value, list):
                builder.StartVector(4, len(value), 4)
                for offset in reversed(value):
                    builder.PrependUOffsetTRelative(offset)
                fields[name] = builder.EndVector()
        getattr(tflite, f"{kind}Start")(builder)
        for name, value in fields.items():
            getattr(tflite, f"{kind}Add{name}")(builder, value)
        return getattr(tflite, f"{kind}End")(builder)

    def tensor(self, scale, zero=0, values=None):
        scale = np.atleast_1d(scale).astype("f")
        zeros = np.full(len(scale), zero, np.int64)
        fields = {
            "Quantization": self.table("QuantizationParameters", Scale=scale, ZeroPoint=zeros)
        }
        if values is not None:
            self.buffers.append(self.table("Buffer", Data=values.ravel().view(np.uint8)))
            fields |= {"Buffer": len(self.buffers) - 1, "Shape": np.int32(values.shape)}
        self.tensors.append(self.table("Tensor", **fields))
        return len(self.tensors) - 1

    def operator(self, kind, inputs, stride=1):
        code = getattr(_OPERATORS, kind)
        self.codes.append(self.table("OperatorCode", BuiltinCode=code, DeprecatedBuiltinCode=code))
        options = "DepthwiseConv2DOptions" if kind == "DEPTHWISE_CONV_2D" else "Conv2DOptions"
        fields = {"BuiltinOptions": self.table(options, StrideH=stride, StrideW=stride)}
        fields |= {"OpcodeIndex": len(self.codes) - 1, "Inputs": np.int32(inputs)}
        self.operators.append(self.table("Operator", **fields))


def stand_in():
    writer = _Writer()
    writer.operator("FULLY_CONNECTED", [writer.tensor(1)])  # In the real file, the mel filters.
    scale, zero = INPUT_SCALE, INPUT_ZERO
    for kind, weights, scales, bias, stride in LAYERS:
        if kind == "FULLY_CONNECTED":
            writer.operator("MEAN", [writer.tensor(scale, zero)])
        constants = writer.tensor(scales, 0, weights), writer.tensor(scales * scale, 0, bias)
        writer.operator(kind, [writer.tensor(scale, zero), *constants], stride)
        scale, zero = RELU6_SCALE, -128
    graph = writer.table("SubGraph", Tensors=writer.tensors, Operators=writer.operators)
    fields = {"OperatorCodes": writer.codes, "Subgraphs": [graph], "Buffers": writer.buffers}
    writer.builder.Finish(writer.table("Model", **fields), b"TFL3")
    content = io.BytesIO(writer.builder.Output())
    with zipfile.ZipFile(content, "a") as metadata:
        metadata.writestr(zipfile.ZipInfo("yamnet_label_list.txt"), "\n".join(LABELS) + "\n")
    return content.getvalue()


STAND_IN = stand_in()


def accept_stand_in(monkeypatch):
    monkeypatch.setattr("train.tagger.download.SHA256", checksum(STAND_IN))
