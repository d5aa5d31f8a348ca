"""One streaming step of a network as an FP32 ONNX graph."""

import logging
import warnings

import onnx
import torch
from onnxscript.optimizer import optimize

from edge.inference.backend import INPUT_NAMES, OUTPUT_NAMES
from edge.inference.manifest import ModelDescription
from train.models import Network

OPSET = 19  # The first with FP16 Q/DQ scales; TensorRT 10.3 reads up to 20.
_IR_VERSION = 9


class _Scores(torch.nn.Module):
    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, features: torch.Tensor, state: torch.Tensor) -> tuple[torch.Tensor, ...]:
        return self.network.scores(features, state)


def step_graph(network: Network, description: ModelDescription) -> onnx.ModelProto:
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # The exporter warns about its own internals.
        program = torch.onnx.export(
            _Scores(network).eval(),
            (torch.zeros(description.step_shape), network.initial_state()),
            input_names=INPUT_NAMES,
            output_names=OUTPUT_NAMES,
            opset_version=OPSET,
            dynamo=True,
            verbose=False,
        )
    assert program is not None
    # The default limit would leave the reordering of the GRU's weights to be done at run time.
    graph = optimize(program.model_proto, input_size_limit=1 << 26, output_size_limit=1 << 26)
    graph.ir_version = _IR_VERSION
    # The exporter's notes hold stack traces, with the paths of the machine it ran on.
    body = graph.graph
    for part in (body, *body.node, *body.input, *body.output, *body.value_info, *body.initializer):
        part.ClearField("metadata_props")
        part.ClearField("doc_string")
    return graph
