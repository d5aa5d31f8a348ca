"""Smooth a network's scores over time into class activity. The last output is `unknown`'s."""

import numpy as np

from edge.inference.manifest import ModelDescription

KEEP = 0.5  # Higher ignores more one-step flukes, and names a sound later.
_PRESENT = 0.25
_MOST_HELD_STEPS = 10  # Fewer end an event sooner, and leave less time to hear a class again.

_DOUBT = 0.3  # Starting weight on `unknown`.
_KEEP_STEPS = 0.6  # Lower trusts the network's latest steps more.
_KEEP_STRETCHES = 0.5  # So that a long sound follows a change.
_FIRST_BAR, _HASTE_FADE = 0.85, 0.96  # A young sound must clear this; later, just its threshold.


def smoothing_for(description: ModelDescription) -> "MovingAverage | StretchPooling":
    return (MovingAverage if description.multi_label else StretchPooling)(description)


class MovingAverage:
    """For a multi-label network.

    While some other sound goes on, it cannot tell whether a class has stopped or is drowned out,
    and holds on to it. So it is then restarted now and again, and must hear that class afresh.
    """

    def __init__(self, description: ModelDescription) -> None:
        self.activity = np.zeros(len(description.classes) + 1, np.float32)
        self._thresholds = np.array([*description.track_thresholds, np.inf])
        self._named: set[int] = set()
        self._held_steps = 0

    @property
    def needs_restart(self) -> bool:
        return self._held_steps == _MOST_HELD_STEPS

    def add(self, scores: np.ndarray) -> None:
        activity = self.activity = scores + (self.activity - scores) * KEEP
        self._named.update((activity >= self._thresholds).nonzero()[0].tolist())
        is_held = activity[-1] > _PRESENT and any(activity[each] > _PRESENT for each in self._named)
        self._held_steps = self._held_steps % _MOST_HELD_STEPS + bool(is_held)

    def settle(self) -> None:
        """The sound has stopped, which changes nothing here."""


class StretchPooling:
    """For the single-label networks of bundle formats 1 and 2.

    Such a network names a whole stretch of `memory_steps`, and must then start afresh.
    """

    def __init__(self, description: ModelDescription) -> None:
        self._memory_steps = description.memory_steps
        self._margins = np.maximum(_FIRST_BAR - np.array([*description.track_thresholds, 1]), 0)
        # Weighted sums: of the network's present stretch, and of its earlier ones.
        self._latest, self._earlier, self.activity = np.zeros((3, len(description.classes) + 1))
        self._latest[-1] = self._latest_weight = _DOUBT
        self._steps, self._earlier_weight = 0, 0.0
        self._haste = 1.0

    @property
    def needs_restart(self) -> bool:
        return self._steps == self._memory_steps

    def add(self, scores: np.ndarray) -> None:
        if self.needs_restart:
            pooled, weight = self._pooled()
            self._earlier, self._earlier_weight = pooled * _KEEP_STRETCHES, weight * _KEEP_STRETCHES
            self._latest, self._latest_weight, self._steps = np.zeros_like(self._latest), 0.0, 0
        self._steps += 1
        self._latest = self._latest * _KEEP_STEPS + scores * self._steps
        self._latest_weight = self._latest_weight * _KEEP_STEPS + self._steps
        self.activity = np.maximum(np.divide(*self._pooled()) - self._margins * self._haste, 0)
        self._haste *= _HASTE_FADE

    def settle(self) -> None:
        """The sound has stopped, so there is nothing more to wait for."""
        self.activity = np.divide(*self._pooled())

    def _pooled(self) -> tuple[np.ndarray, float]:
        if not self._earlier_weight and self._steps < self._memory_steps:
            return self._latest, self._latest_weight
        latest = self._latest * (self._steps / self._latest_weight)
        return self._earlier + latest, self._earlier_weight + self._steps
