"""Lower a graph as far as its loss allows, sparing the most sensitive layers."""

import logging
from collections.abc import Callable, Collection
from typing import Any, NamedTuple

import numpy as np
import onnx

from edge.inference.manifest import Precision
from export.measure import Comparison
from export.precisions import layers
from firmware_config.errors import CheckFailed

log = logging.getLogger(__name__)

Lower = Callable[[Collection[str]], onnx.ModelProto]
_MOST_GROUPS = 8  # A deep network's layers are spared in groups, since each try takes long.


class Bounds(NamedTuple):
    f_score_loss: float
    drift: float
    error_gain_deg: float = 0.5

    def hold(self, scores: dict[str, Any], checkpoint: dict[str, Any]) -> bool:
        """A score that the checkpoint does not have cannot be lost."""
        lost = checkpoint.get("f_score", 0) - scores.get("f_score", 0)
        gained_deg = scores.get("doa_error_deg", 0) - checkpoint.get("doa_error_deg", 180)
        return bool(np.less_equal((lost, scores["drift"], gained_deg), self).all())


BOUNDS = {
    "fp32": Bounds(0.002, 1e-4, 0.05),
    "fp16": Bounds(0.005, 0.002, 0.2),
    "int8": Bounds(0.01, 0.012, 0.5),
}


def lower_within_bounds(
    graph: onnx.ModelProto,
    precision: Precision,
    lower: Lower,
    validation: Comparison,
    probe: Comparison,
) -> tuple[onnx.ModelProto, dict[str, Any]]:
    """`lower` takes the layers to spare. `probe`, a smaller set, ranks them by sensitivity."""
    every = layers(graph, precision)
    groups = [each.tolist() for each in np.array_split(every, _MOST_GROUPS) if len(each)]
    for count in range(1 if precision == "fp32" else len(groups) + 1):
        if count == 1:
            groups.sort(key=lambda g: -probe.measure(lower({*every} - {*g}), precision)["drift"])
        spared = [name for group in groups[:count] for name in group]
        lowered = lower(spared)
        scores = validation.measure(lowered, precision)
        figures = ", ".join(f"{k} {v}" for k, v in scores.items() if isinstance(v, float))
        log.info("%s, %d layers spared: %s", precision, len(spared), figures)
        if BOUNDS[precision].hold(scores, validation.checkpoint):
            return lowered, scores | {"kept_in_fp32": spared}
    raise CheckFailed(f"the {precision} graph does not match the checkpoint; no bundle was written")
