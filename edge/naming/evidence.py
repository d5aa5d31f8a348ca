"""Pool a source's scores over time into a label."""

import numpy as np

from edge.inference.manifest import UNKNOWN, ModelDescription

_DOUBT = 0.3  # Starting weight on `unknown`, so that one step alone seldom gives a name.
_SETTLED_STEPS = 6
_KEEP = 0.97  # Per step, so that a long event follows a change of sound.
_HYSTERESIS = 0.1


class Evidence:
    def __init__(self, description: ModelDescription) -> None:
        self._description = description
        self._pooled = np.zeros(len(description.classes) + 1)
        self._pooled[-1] = self._weight = _DOUBT
        self.label = UNKNOWN
        self.confidence = 0.0

    def add(self, probabilities: np.ndarray, steps_heard: int) -> None:
        """A step counts for more once the network has heard more of the sound."""
        weight = min(steps_heard, _SETTLED_STEPS)
        self._pooled = self._pooled * _KEEP + probabilities * weight
        self._weight = self._weight * _KEEP + weight
        best, probability = self.best()
        name = self._description.classes[best]
        needed = self._description.thresholds[name] - _HYSTERESIS * (name == self.label)
        named = probability >= needed
        self.label = name if named else UNKNOWN
        self.confidence = probability if named else 1 - probability

    def best(self) -> tuple[int, float]:
        """The likeliest named class and its pooled probability."""
        best = int(self._pooled[:-1].argmax())
        return best, float(self._pooled[best]) / self._weight
