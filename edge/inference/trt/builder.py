"""Build an engine from ONNX. It is strongly typed, so the file alone sets the precision."""

from typing import Any, NamedTuple

from edge.inference.trt.library import TensorRtError, logger_for

_WORKSPACE_BYTES = 256 << 20  # A Jetson's GPU shares its memory with everything else.


class Build(NamedTuple):
    plan: bytes
    timing_cache: bytes


def build_plan(trt: Any, graph: bytes, timing_cache: bytes = b"") -> Build:
    logger = logger_for(trt)
    builder = trt.Builder(logger)
    network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
    if network is None:
        raise TensorRtError("TensorRT could not create a network")
    parser = trt.OnnxParser(network, logger)
    if not parser.parse(graph):
        causes = "; ".join(parser.get_error(index).desc() for index in range(parser.num_errors))
        raise TensorRtError(f"TensorRT cannot read the graph: {causes}")
    config = builder.create_builder_config()
    if config is None:
        raise TensorRtError("TensorRT could not create a builder configuration")
    config.set_memory_pool_limit(trt.MemoryPoolType.WORKSPACE, _WORKSPACE_BYTES)
    # A cache that this TensorRT or GPU will not take only costs time, so start a new one.
    for content in (timing_cache, b""):
        cache = config.create_timing_cache(content)
        if cache is not None and config.set_timing_cache(cache, False):
            break
    else:
        raise TensorRtError("TensorRT could not create a timing cache")
    plan = builder.build_serialized_network(network, config)
    if plan is None:
        raise TensorRtError("TensorRT could not build the engine; its log above says why")
    timings = cache.serialize()
    return Build(bytes(plan), b"" if timings is None else bytes(timings))
