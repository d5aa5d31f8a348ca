"""Pool a source's scores over time into a label."""

import numpy as np

from edge.inference.manifest import UNKNOWN, ModelDescription

_DOUBT = 0.3  # Starting weight on `unknown`.
_KEEP_STEPS = 0.6
_KEEP_STRETCHES = 0.5  # So that a long event follows a change of sound.
_FIRST_BAR, _HASTE_FADE = 0.85, 0.96
_HYSTERESIS = 0.05


class PosteriorSmoothing:
    def __init__(self, description: ModelDescription) -> None:
        self._description = description
        # Weighted sums: of the network's present stretch, and of its earlier ones.
        self._latest, self._earlier = np.zeros((2, len(description.classes) + 1))
        self._latest[-1] = self._latest_weight = _DOUBT
        self._steps, self._earlier_weight = 0, 0.0
        self._haste = 1.0
        self.label = UNKNOWN
        self.confidence = 0.0

    def add(self, probabilities: np.ndarray, steps_heard: int) -> None:
        """The network remembers a whole stretch, so its latest steps speak for all of it.

        A young sound must clear its threshold by a margin: many sounds begin like a named one,
        and a name that is taken back may already have raised an alarm.
        """
        if steps_heard <= self._steps:  # Its state was restarted.
            pooled, weight = self._pooled()
            self._earlier, self._earlier_weight = pooled * _KEEP_STRETCHES, weight * _KEEP_STRETCHES
            self._latest, self._latest_weight = np.zeros_like(self._latest), 0.0
        self._latest = self._latest * _KEEP_STEPS + probabilities * steps_heard
        self._latest_weight = self._latest_weight * _KEEP_STEPS + steps_heard
        self._steps = steps_heard
        self._decide(self._haste)
        self._haste *= _HASTE_FADE

    def settle(self) -> None:
        """The sound has stopped, so there is nothing more to wait for."""
        self._decide(0)

    def _pooled(self) -> tuple[np.ndarray, float]:
        if not self._earlier_weight and self._steps < self._description.memory_steps:
            return self._latest, self._latest_weight
        latest = self._latest * (self._steps / self._latest_weight)
        return self._earlier + latest, self._earlier_weight + self._steps

    def _decide(self, haste: float) -> None:
        pooled, weight = self._pooled()
        best = int(pooled[:-1].argmax())
        name, probability = self._description.classes[best], float(pooled[best]) / weight
        threshold = self._description.thresholds[name]
        margin = max(_FIRST_BAR - threshold, 0) * haste
        named = probability >= threshold + (-_HYSTERESIS if name == self.label else margin)
        self.label = name if named else UNKNOWN
        self.confidence = probability if named else 1 - probability
