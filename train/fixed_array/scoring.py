"""Score a fixed-array network frame by frame, on held-out windows."""

from collections.abc import Sequence

import numpy as np

from edge.fixed_array.refinement import Refinement
from edge.inference.manifest import ModelDescription
from train.run import Example
from train.sets.angles import angles_of, errors_deg


def window_scores(
    description: ModelDescription, examples: Sequence[Example], outputs: Sequence[np.ndarray]
) -> dict[str, float]:
    """The direction error is over the frames in which a class is both present and found."""
    assert description.fixed_array
    by_window = np.reshape(outputs, (-1, *description.output_shape[1:]))
    windows = (each.features for each in examples)
    output = np.concatenate([*map(Refinement(description), windows, by_window)])
    output = output.repeat(description.fixed_array.frames_per_output, axis=0)
    targets = np.concatenate([each.label for each in examples])
    true, found = targets[..., 0] > 0, output[..., 0] >= description.track_thresholds
    both, scores = true & found, {}
    if description.classes:
        scores["f_score"] = round(float(2 * both.sum() / max(1, true.sum() + found.sum())), 4)
    if both.any():
        errors = errors_deg(description, angles_of(output[both, 1:]), np.degrees(targets[both, 1:]))
        scores["doa_error_deg"] = round(float(errors.mean()), 3)
    return scores
