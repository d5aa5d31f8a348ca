"""The onnxruntime back end, on one CPU thread."""

import numpy as np

from edge.inference.backend import INPUT_NAMES, OUTPUT_NAMES, Backend
from edge.inference.manifest import Precision
from edge.inference.offline_cores import hide_offline_cores

hide_offline_cores()
import onnxruntime  # noqa: E402


class OnnxBackend(Backend):
    name = "onnxruntime"

    def __init__(self, graph: bytes, precision: Precision, slots: int = 1) -> None:
        options = onnxruntime.SessionOptions()
        # A step is so small that a thread pool would burn more CPU waiting than it saves.
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        # Without this, full-range INT8 weights overflow the 16-bit sums of older x86.
        options.add_session_config_entry("session.x64quantprecision", "1")
        self.precision = precision
        self._session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
        shapes = {tensor.name: tensor.shape for tensor in self._session.get_inputs()}
        self.features_shape = tuple(shapes[INPUT_NAMES[0]])
        self.scores_shape = tuple(self._session.get_outputs()[0].shape)
        self._initial_state = np.zeros(shapes[INPUT_NAMES[1]], np.float32)
        self._states = [self._initial_state] * slots

    def infer(self, features: np.ndarray, slot: int = 0) -> np.ndarray:
        inputs = dict(zip(INPUT_NAMES, (features, self._states[slot]), strict=True))
        scores, self._states[slot] = self._session.run(OUTPUT_NAMES, inputs)
        return scores

    def reset(self, slot: int = 0) -> None:
        self._states[slot] = self._initial_state

    def close(self) -> None:
        super().close()
        self._states.clear()
