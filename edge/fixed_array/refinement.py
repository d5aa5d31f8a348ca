"""Move each class's direction to where its own bands point, by mean shift.

A small network tells which sound is roughly where, but its pooling blends direct sound with echo
and with other sounds. Its input still has a direction for each frame and band, and those that rise
sharply and hold one plane wave are exact. The network's answer picks the class's own among them.
"""

import numpy as np

from edge.fixed_array.features import AMBISONIC_AXES, Standardiser, channel_slices
from edge.inference.manifest import ModelDescription

_CONCENTRATIONS = (5, 10, 20, 40)  # One a round. A wider start mends more, and strays more.
_RISE_FRAMES = (3, 5)  # How far back a level is compared. Further lets early echo count as a rise.
_FULL_RISE_DB = 15.0  # Higher trusts only the sharpest onsets.
_LENGTH_POWER = 4  # Higher keeps out more echo, and leaves fewer bands.
_RIVALRY = 30.0  # Higher parts two classes sooner, also when they really are close.
_ALONE = 10.0  # How much more a step counts in which no other class sounds.
_MEMORY_S = 0.64  # Longer bridges longer pauses, and smears a source that moves.
_AGREEMENT = 4.0  # Higher keeps two events of one class apart, and mends fewer stray steps.
_HALF_VOTE = 0.5  # The weight of bands that gives a step half a vote. Less lets faint steps count.
_OWN_WEIGHT = 0.01  # Of the network's direction, which stands where no band speaks.


class Refinement:
    def __init__(self, description: ModelDescription) -> None:
        assert description.fixed_array
        self._fixed_array = fixed_array = description.fixed_array
        self._parts = channel_slices(fixed_array.inputs, fixed_array.array.microphones)
        self._standardiser = Standardiser(fixed_array.standardisation)
        self._thresholds = description.track_thresholds
        self._step_s = fixed_array.frames_per_output * description.front_end.hop_s

    def __call__(self, window: np.ndarray, output: np.ndarray) -> np.ndarray:
        """From the network's (channels, frames, bands) input, better (steps, tracks, 4) output."""
        found = np.flatnonzero((output[..., 0] >= self._thresholds).any(axis=0))
        if not (self._fixed_array.refine and len(found)):
            return output
        bands, weights = self._bands(window, len(output))
        activity, directions = output[:, found, :1], _unit(output[:, found, 1:])
        present = np.square(activity)
        weights = weights / (1 + _ALONE * _of_the_others(present))
        steps = np.arange(len(output), dtype=np.float32)
        near = np.exp(-np.abs(steps[:, None] - steps) * (self._step_s / _MEMORY_S))
        for concentration in _CONCENTRATIONS:
            claims = present * np.exp(concentration * (directions @ bands.swapaxes(1, 2) - 1))
            sums = (weights * claims / (1 + _RIVALRY * _of_the_others(claims))) @ bands
            votes = sums / (np.linalg.norm(sums, axis=-1, keepdims=True) + _HALF_VOTE)
            paths = directions.swapaxes(0, 1)
            alike = np.exp(_AGREEMENT * (paths @ paths.swapaxes(1, 2) - 1))
            pooled = (near * alike) @ votes.swapaxes(0, 1)
            directions = _unit(pooled.swapaxes(0, 1) + _OWN_WEIGHT * directions)
        refined = output.copy()
        refined[:, found, 1:] = activity * directions
        return refined

    def _bands(self, window: np.ndarray, steps: int) -> tuple[np.ndarray, np.ndarray]:
        """Each step's bands, of all its frames: (steps, n, 3) directions, (steps, 1, n) weights."""
        features = self._standardiser.undo(window)
        if "intensity" in self._parts:
            axes = AMBISONIC_AXES[str(self._fixed_array.array.ambisonics)]
            vectors = features[self._parts["intensity"]][np.argsort(axes)]
        else:
            vectors = features[self._parts["band_directions"]]
        level_db, (least, most) = features[self._parts["log_mel"]].mean(axis=0), _RISE_FRAMES
        earlier_db = np.pad(level_db, ((most, 0), (0, 0)), "edge")
        rise_db = level_db - np.maximum(earlier_db[most - least : -least], earlier_db[:-most])
        lengths = np.linalg.norm(vectors, axis=0)
        weights = (rise_db / _FULL_RISE_DB).clip(0, 1) * lengths**_LENGTH_POWER
        by_step = vectors.reshape(3, steps, -1).transpose(1, 2, 0)
        return _unit(by_step), weights.reshape(steps, 1, -1)


def _of_the_others(by_class: np.ndarray) -> np.ndarray:
    return by_class.sum(axis=1, keepdims=True) - by_class


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(1e-9)
