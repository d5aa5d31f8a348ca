"""Score an array-bound network frame by frame, on held-out windows."""

from collections.abc import Sequence

import numpy as np

from edge.inference.manifest import ModelDescription
from edge.localize.geometry import unit_vector
from train.clips.examples import Example


def angles_of(vectors: np.ndarray) -> np.ndarray:
    """(..., 3) of any length to (..., 2) azimuth and elevation in degrees."""
    x, y, z = np.moveaxis(vectors, -1, 0)
    return np.degrees(np.stack([np.arctan2(y, x), np.arctan2(z, np.hypot(x, y))], axis=-1))


def errors_deg(description: ModelDescription, found: np.ndarray, true: np.ndarray) -> np.ndarray:
    """Between rows of azimuth and elevation, leaving out an angle that the model does not tell."""
    assert description.bound
    told = [description.bound.blind_to != angle for angle in ("azimuth", "elevation")]
    first, second = (unit_vector(*(each.astype(float) * told).T) for each in (found, true))
    return np.degrees(np.arccos((first * second).sum(axis=1).clip(-1, 1)))


def window_scores(
    description: ModelDescription, examples: Sequence[Example], outputs: Sequence[np.ndarray]
) -> dict[str, float]:
    """The direction error is over the frames in which a class is both present and found."""
    assert description.bound
    output = np.reshape(outputs, (-1, *description.output_shape[2:]))
    output = output.repeat(description.bound.frames_per_output, axis=0)
    targets = np.concatenate([each.label for each in examples])
    true, found = targets[..., 0] > 0, output[..., 0] >= description.track_thresholds
    both, scores = true & found, {}
    if description.classes:
        scores["f_score"] = round(float(2 * both.sum() / max(1, true.sum() + found.sum())), 4)
    if both.any():
        errors = errors_deg(description, angles_of(output[both, 1:]), np.degrees(targets[both, 1:]))
        scores["doa_error_deg"] = round(float(errors.mean()), 3)
    return scores
