"""Score a network of either kind on its run's held-out examples."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from edge.inference.manifest import ModelDescription
from train.clips.scoring import naming_scores
from train.fixed_array.scoring import window_scores
from train.run import Example


def held_out_scores(
    description: ModelDescription, examples: Sequence[Example], outputs: list[np.ndarray]
) -> dict[str, Any]:
    return (window_scores if description.fixed_array else naming_scores)(
        description, examples, outputs
    )
