"""The TensorRT back end. Buffers are allocated once, and recurrent state stays on the GPU."""

from math import prod
from typing import Any

import numpy as np

from edge.inference.backend import INPUT_NAMES, OUTPUT_NAMES, Backend
from edge.inference.manifest import Precision
from edge.inference.trt.gpu import Gpu
from edge.inference.trt.library import TensorRtError, logger_for

(_FEATURES, _STATE), (_SCORES, _NEXT_STATE) = INPUT_NAMES, OUTPUT_NAMES


class TensorRtBackend(Backend):
    name = "tensorrt"

    def __init__(self, trt: Any, gpu: Gpu, plan: bytes, precision: Precision, slots: int) -> None:
        self.precision, self._gpu, self._cuda = precision, gpu, gpu.cuda
        self._allocations: list[Any] = []
        self._runtime: Any = None
        self._engine: Any = None
        self._context: Any = None
        self._stream: Any = None
        self._done: Any = None
        try:
            with gpu.current():
                self._load(trt, plan)
                self._allocate(slots)
            for slot in range(slots):
                self.reset(slot)
        except TensorRtError:
            self.close()
            raise

    def infer(self, features: np.ndarray, slot: int = 0) -> np.ndarray:
        cuda, stream, states = self._cuda, self._stream, self._states[slot]
        self._features[:] = features
        with self._gpu.current():
            self._bind(_STATE, states[0])
            self._bind(_NEXT_STATE, states[1])
            cuda.memcpy_htod_async(self._device_features, self._features, stream)
            if not self._context.execute_async_v3(stream.handle):
                raise TensorRtError("TensorRT could not run the engine; its log above says why")
            cuda.memcpy_dtoh_async(self._scores, self._device_scores, stream)
            self._done.record(stream)
            self._done.synchronize()
        states.reverse()
        return np.array(self._scores)

    def reset(self, slot: int = 0) -> None:
        with self._gpu.current():
            self._cuda.memset_d8_async(self._states[slot][0], 0, self._state_bytes, self._stream)

    def close(self) -> None:
        """Free everything while the CUDA context is current, each thing before its maker."""
        super().close()
        with self._gpu.current():
            if self._stream is not None:
                self._stream.synchronize()
            self._context = self._engine = self._runtime = None
            while self._allocations:
                self._allocations.pop().free()
            self._done = self._stream = None

    def _load(self, trt: Any, plan: bytes) -> None:
        self._runtime = trt.Runtime(logger_for(trt))
        self._engine = engine = self._runtime.deserialize_cuda_engine(plan)
        if engine is None:
            raise TensorRtError("TensorRT could not load the engine")
        names = [engine.get_tensor_name(index) for index in range(engine.num_io_tensors)]
        floats = all(engine.get_tensor_dtype(name) == trt.DataType.FLOAT for name in names)
        if sorted(names) != sorted(INPUT_NAMES + OUTPUT_NAMES) or not floats:
            raise TensorRtError(f"the engine's tensors ({', '.join(names)}) are not a bundle's")
        self._context = engine.create_execution_context()
        if self._context is None:
            raise TensorRtError("TensorRT could not make an execution context; free some memory")

    def _allocate(self, slots: int) -> None:
        cuda, shape_of = self._cuda, self._engine.get_tensor_shape
        self._stream = cuda.Stream()
        # Waiting on the stream itself would spin a core; this event puts the thread to sleep.
        self._done = cuda.Event(cuda.event_flags.BLOCKING_SYNC | cuda.event_flags.DISABLE_TIMING)
        self._features = cuda.pagelocked_empty(tuple(shape_of(_FEATURES)), np.float32)
        self._scores = cuda.pagelocked_empty(tuple(shape_of(_SCORES)), np.float32)
        self.features_shape, self.scores_shape = self._features.shape, self._scores.shape
        self._device_features = self._device_buffer(self._features.nbytes)
        self._device_scores = self._device_buffer(self._scores.nbytes)
        self._bind(_FEATURES, self._device_features)
        self._bind(_SCORES, self._device_scores)
        self._state_bytes = 4 * prod(shape_of(_STATE))
        # Each stream has two buffers, which take turns at being read and written.
        self._states = [
            [self._device_buffer(self._state_bytes) for _ in range(2)] for _ in range(slots)
        ]

    def _device_buffer(self, size: int) -> int:
        self._allocations.append(self._cuda.mem_alloc(size))
        return int(self._allocations[-1])

    def _bind(self, name: str, address: int) -> None:
        if not self._context.set_tensor_address(name, address):
            raise TensorRtError(f"TensorRT refused the buffer for {name}")
