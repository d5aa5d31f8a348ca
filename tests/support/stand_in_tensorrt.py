"""A stand-in for TensorRT that runs the graph in onnxruntime. It is no test of hardware.

Each object refuses any name that the real bindings of its version lack, as listed in
tensorrt_names.json. It reaches device memory through pycuda, which may be real or a stand-in.
"""

import json
import time
from enum import IntEnum
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import onnxruntime

NAMES = json.loads(Path(__file__).with_name("tensorrt_names.json").read_text())
Severity = IntEnum("Severity", "INTERNAL_ERROR ERROR WARNING INFO VERBOSE", start=0)


class Guarded:
    def __init__(self, version, kind, /, **members):
        vars(self).update(_version=version, _kind=kind, _members=members)

    def __getattr__(self, name):
        if name not in NAMES[self._version][self._kind].split():
            raise AttributeError(f"TensorRT {self._version} has no {self._kind}.{name}")
        return self._members[name]

    def __setattr__(self, name, value):
        raise AttributeError(f"the stand-in does not set {self._kind}.{name}")


class TensorRt:
    """Put a call's name in `failing` to make it report failure as the real one does."""

    def __init__(self, version, cuda):
        self.version, self._cuda = version, cuda
        self.failing, self.built, self.caches_given = set(), [], []
        self.wrong_graphs, self.slow_graphs = [], []

    def module(self):
        return SimpleNamespace(
            __version__=f"{self.version}.0",
            ILogger=type("ILogger", (), {"Severity": Severity}),
            Builder=self._builder,
            OnnxParser=self._parser,
            Runtime=lambda logger: self._object("Runtime", deserialize_cuda_engine=self._engine),
            DataType=self._object("DataType", FLOAT="float"),
            MemoryPoolType=self._object("MemoryPoolType", WORKSPACE=0),
            NetworkDefinitionCreationFlag=self._object(
                "NetworkDefinitionCreationFlag", STRONGLY_TYPED=1
            ),
        )

    def _object(self, kind, **members):
        failed = {name: lambda *_: None for name in members if name in self.failing}
        return Guarded(self.version, kind, **members | failed)

    def _builder(self, logger):
        def create_network(flags):
            assert flags == 2, "the network must be strongly typed"
            return []

        def build(network, config):
            logger.log(Severity.INFO, "building")
            self.built.append(network[0])
            return memoryview(self.version.encode() + b":" + network[0])

        def create_cache(content):
            self.caches_given.append(content)
            return self._object("ITimingCache", serialize=lambda: memoryview(content + b"timing"))

        return self._object(
            "Builder",
            create_network=create_network,
            build_serialized_network=build,
            create_builder_config=lambda: self._object(
                "IBuilderConfig",
                set_memory_pool_limit=lambda pool, size: None,
                create_timing_cache=create_cache,
                set_timing_cache=lambda cache, ignore_mismatch: True,
            ),
        )

    def _parser(self, network, logger):
        return self._object(
            "OnnxParser",
            parse=lambda graph: network.append(graph) or True,
            num_errors=1,
            get_error=lambda index: self._object("ParserError", desc=lambda: "no such operator"),
        )

    def _engine(self, plan):
        version, _, graph = plan.partition(b":")
        if version != self.version.encode():
            return None
        session = onnxruntime.InferenceSession(graph)
        shapes = {each.name: each.shape for each in session.get_inputs() + session.get_outputs()}
        return self._object(
            "ICudaEngine",
            num_io_tensors=len(shapes),
            get_tensor_name=list(shapes).__getitem__,
            get_tensor_shape=shapes.__getitem__,
            get_tensor_dtype=lambda name: "float",
            create_execution_context=lambda: self._context(session, graph),
        )

    def _context(self, session, graph):
        addresses = {}

        def run(bound):
            feeds = {each.name: np.empty(each.shape, np.float32) for each in session.get_inputs()}
            for name, array in feeds.items():
                self._cuda.memcpy_dtoh(array, bound[name])
            time.sleep(0.003 * (graph in self.slow_graphs))
            for output, array in zip(session.get_outputs(), session.run(None, feeds), strict=True):
                wrong = graph in self.wrong_graphs and output.name == "scores"
                self._cuda.memcpy_htod(bound[output.name], np.roll(array, int(wrong)))

        def execute(stream_handle):
            bound = dict(addresses)
            assert len(set(bound.values())) == 4, "every tensor needs a buffer of its own"
            if hasattr(self._cuda, "enqueue"):
                self._cuda.enqueue(stream_handle, lambda: run(bound))
            else:
                self._cuda.Context.synchronize()
                run(bound)
                self._cuda.Context.synchronize()
            return "execution" not in self.failing

        return self._object(
            "IExecutionContext",
            set_tensor_address=lambda name, address: addresses.update({name: address}) or True,
            execute_async_v3=execute,
        )
