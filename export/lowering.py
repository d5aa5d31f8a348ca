"""Lower a graph as far as its loss allows, sparing the most sensitive layers."""

import logging
from collections.abc import Callable, Collection
from typing import Any, NamedTuple

import onnx

from edge.inference.manifest import Precision
from export.measure import Comparison
from export.precisions import layers
from firmware_config.errors import CheckFailed

log = logging.getLogger(__name__)

Lower = Callable[[Collection[str]], onnx.ModelProto]


class Bounds(NamedTuple):
    f_score_loss: float
    drift: float


BOUNDS = {"fp32": Bounds(0.002, 1e-4), "fp16": Bounds(0.005, 0.002), "int8": Bounds(0.01, 0.012)}


def lower_within_bounds(
    graph: onnx.ModelProto,
    precision: Precision,
    lower: Lower,
    validation: Comparison,
    probe: Comparison,
) -> tuple[onnx.ModelProto, dict[str, Any]]:
    """`lower` takes the layers to spare. `probe`, a smaller set, ranks them by sensitivity."""
    bounds, every = BOUNDS[precision], layers(graph, precision)
    ranked: list[str] = []
    for count in range(1 if precision == "fp32" else len(every) + 1):
        if count == 1:
            alone = {n: probe.measure(lower(set(every) - {n}), precision)["drift"] for n in every}
            ranked = sorted(every, key=alone.__getitem__, reverse=True)
        lowered = lower(ranked[:count])
        scores = validation.measure(lowered, precision)
        loss = validation.checkpoint["f_score"] - scores["f_score"]
        log.info(
            "%s, %d layers spared: F lost %.4f, drift %.5f", precision, count, loss, scores["drift"]
        )
        if loss <= bounds.f_score_loss and scores["drift"] <= bounds.drift:
            return lowered, scores | {"kept_in_fp32": ranked[:count]}
    raise CheckFailed(f"the {precision} graph does not match the checkpoint; no bundle was written")
