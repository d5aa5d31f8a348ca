"""What a graph must obey to work on TensorRT 10.3, the oldest that JetPack 6 devices run."""

from collections.abc import Iterator

import numpy as np
import onnx
from onnx import numpy_helper

_OPSETS = range(9, 21)
# Those of TensorRT 10.3's operators that an audio network may need. STFT and DFT are not among
# them, and neither are the integer operators such as QLinearConv and DynamicQuantizeLinear.
_OPERATORS = frozenset(
    """Abs Add ArgMax AveragePool BatchNormalization Cast Clip Concat Constant ConstantOfShape Conv
    ConvTranspose Cos DequantizeLinear Div Einsum Elu Equal Erf Exp Expand Flatten GRU Gather Gemm
    GlobalAveragePool GlobalMaxPool Greater HardSigmoid HardSwish Identity LSTM LayerNormalization
    LeakyRelu Less Log LogSoftmax MatMul Max MaxPool Min Mul Neg PRelu Pad Pow QuantizeLinear
    ReduceL2 ReduceMax ReduceMean ReduceMin ReduceSum Relu Reshape Resize Shape Sigmoid Sin Slice
    Softmax Softplus Split Sqrt Squeeze Sub Tanh Tile Transpose Unsqueeze Where""".split()  # noqa: SIM905
)
RECURRENT_OPERATORS = ("GRU", "LSTM")
_QDQ = ("QuantizeLinear", "DequantizeLinear")


def faults(model: onnx.ModelProto) -> list[str]:
    return [*_general_faults(model), *_type_faults(model), *_quantisation_faults(model.graph)]


def _general_faults(model: onnx.ModelProto) -> Iterator[str]:
    for opset in model.opset_import:
        if not opset.domain and opset.version not in _OPSETS:
            yield f"opset {opset.version} is outside {_OPSETS[0]} to {_OPSETS[-1]}"
    for node in model.graph.node:
        if node.domain or node.op_type not in _OPERATORS:
            yield f"{node.name}: operator {node.op_type} is not known to build"
    for tensor in (*model.graph.input, *model.graph.output):
        if not all(size.dim_value > 0 for size in tensor.type.tensor_type.shape.dim):
            yield f"{tensor.name}: its shape is not static"
    for weight in model.graph.initializer:
        if weight.data_location == onnx.TensorProto.EXTERNAL:
            yield f"{weight.name}: stored outside the file"


def _type_faults(model: onnx.ModelProto) -> Iterator[str]:
    """Where that release's parser adds constants of its own, it takes the layer to be FP32."""
    graph = onnx.shape_inference.infer_shapes(model).graph
    tensors = (*graph.input, *graph.value_info)
    types = {each.name: each.type.tensor_type.elem_type for each in tensors}
    types |= {each.name: each.data_type for each in graph.initializer}
    for node in graph.node:
        inputs = {types.get(name) for name in node.input}
        scaled = any(each.name in ("alpha", "beta") and each.f != 1 for each in node.attribute)
        # In an FP16 GRU its 1 becomes 0, so the engine builds and gives wrong results.
        needs_fp32 = node.op_type in RECURRENT_OPERATORS or (node.op_type == "Gemm" and scaled)
        if needs_fp32 and onnx.TensorProto.FLOAT16 in inputs:
            yield f"{node.name}: this {node.op_type} must stay in FP32"
        if node.op_type == "Pow" and inputs & {onnx.TensorProto.INT32, onnx.TensorProto.INT64}:
            yield f"{node.name}: Pow takes no integers"


def _quantisation_faults(graph: onnx.GraphProto) -> Iterator[str]:
    constants = {
        each.name: numpy_helper.to_array(each)
        for each in graph.initializer
        if each.data_location != onnx.TensorProto.EXTERNAL
    }
    makers = {output: node for node in graph.node for output in node.output}
    for node in graph.node:
        if node.op_type in _QDQ:
            scale, zero = (constants.get(name) for name in [*node.input, ""][1:3])
            if scale is None or not (np.isfinite(scale) & (scale > 0)).all():
                yield f"{node.name}: its scale is not a positive constant"
            if zero is None or zero.dtype != np.int8 or zero.any():
                yield f"{node.name}: its zero point is not an int8 zero"
            continue
        for place, name in enumerate(node.input):
            maker = makers.get(name)
            if maker is not None and maker.op_type == "DequantizeLinear":
                source = makers.get(maker.input[0], maker)
                scales = np.size(constants.get(maker.input[1], 0))
                weight = constants.get(source.input[0])
                if fault := _input_fault(node, place, weight, scales, _attribute(maker, "axis", 1)):
                    yield f"{node.name}: {fault}"


def _input_fault(
    layer: onnx.NodeProto, place: int, weight: np.ndarray | None, scales: int, axis: int
) -> str | None:
    if layer.op_type in RECURRENT_OPERATORS and weight is not None:
        return "recurrent layers have no INT8"
    if weight is None:
        return "an activation needs one scale for the whole tensor" if scales > 1 else None
    if place == 2:
        return "its bias must stay float"
    outputs_first = layer.op_type == "Conv" or _attribute(layer, "transB", 0)
    wanted = 0 if outputs_first else weight.ndim - 1
    if scales != weight.shape[wanted] or (scales > 1 and axis % weight.ndim != wanted):
        return f"its weights need one scale for each output channel, on axis {wanted}"
    return None


def _attribute(node: onnx.NodeProto, name: str, default: int) -> int:
    return next((each.i for each in node.attribute if each.name == name), default)
