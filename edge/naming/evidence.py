"""Pool a source's scores over time into a label."""

import numpy as np

from edge.inference.manifest import UNKNOWN, ModelDescription

_DOUBT = 0.3  # Starting weight on `unknown`.
_SETTLED_STEPS = 6
_KEEP = 0.97  # Per step, so that a long event follows a change of sound.
_HASTE_MARGIN, _HASTE_FADE = 0.3, 0.93
_HYSTERESIS = 0.05


class Evidence:
    def __init__(self, description: ModelDescription) -> None:
        self._description = description
        self._pooled = np.zeros(len(description.classes) + 1)
        self._pooled[-1] = self._weight = _DOUBT
        self._margin = _HASTE_MARGIN
        self.label = UNKNOWN
        self.confidence = 0.0

    def add(self, probabilities: np.ndarray, steps_heard: int) -> None:
        """A step counts for more once the network has heard more of the sound.

        A young sound must clear its threshold by a margin: many sounds begin like a named one,
        and a name that is taken back may already have raised an alarm.
        """
        weight = min(steps_heard, _SETTLED_STEPS)
        self._pooled = self._pooled * _KEEP + probabilities * weight
        self._weight = self._weight * _KEEP + weight
        self._decide(self._margin)
        self._margin *= _HASTE_FADE

    def settle(self) -> None:
        """The sound has stopped, so there is nothing more to wait for."""
        self._decide(0)

    def _decide(self, margin: float) -> None:
        best = int(self._pooled[:-1].argmax())
        name, probability = (
            self._description.classes[best],
            float(self._pooled[best]) / self._weight,
        )
        threshold = self._description.thresholds[name]
        named = probability >= threshold + (-_HYSTERESIS if name == self.label else margin)
        self.label = name if named else UNKNOWN
        self.confidence = probability if named else 1 - probability
