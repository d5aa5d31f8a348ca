"""One sound from one place."""

import numpy as np

from edge.localize.beam import Beam, Steered
from edge.localize.floor import MEMORY_BLOCKS, Background
from edge.localize.geometry import Geometry
from edge.localize.motion import Motion
from edge.localize.record import Record

_STRIDE = 1.5  # Weighting by fit shortens each step, which this makes up for.
_REPEAT_DISCOUNT = 1.5
_KEEP_REPEATS = 0.95
_FIRST_GUESS = 0.1
_REPORTED_COAST_BLOCKS = 3
_CEILING = 1.1
_ECHO_PULL, _CLEAN_MISFIT = 0.18, 0.05


class Track:
    def __init__(
        self, geometry: Geometry, beam: Beam, direction: np.ndarray, before: Background, onset: int
    ) -> None:
        self._geometry, self._beam = geometry, beam
        self.found_with_rank = geometry.rank
        self._side: np.ndarray | None = None
        self.direction = self.reported = direction
        self.seen = geometry.axes @ direction  # Its components along the array's axes.
        self.before = before  # The background, before this sound joined it.
        self.onset_frame = self.offset_frame = onset
        self.age_blocks = self.silent_blocks = 0
        self.absence_blocks = 0.0  # Like silent_blocks, but slower while it may be drowned out.
        self.loudest_power = 1e-12  # Its own bins' power, summed over its loudest block.
        self.passed_gate = self.confirmed = False
        self.may_be_hum = False  # It was there from the start, and has no bearing of its own.
        self.named = False
        self.record = Record()
        self._repeats = np.ones_like(before.floor)
        self._motion = Motion(self.seen, 1e-6)

    def use(self, geometry: Geometry, beam: Beam) -> None:
        """Go on with other microphones. What they cannot tell of its direction stays as it was."""
        self._geometry, self._beam, self._side = geometry, beam, None
        self.seen = geometry.axes @ self.direction
        unseen = self.direction - self.seen @ geometry.axes
        if geometry.rank < self.found_with_rank and unseen.any():
            self._side = unseen / np.linalg.norm(unseen)
        self._motion = Motion(self.seen, self._motion.information)

    def background(self, current: Background) -> Background:
        """A steady sound fades into the current background after a while, unless it has a name."""
        if self.before.cold and self.confirmed and not self._geometry.rank:
            # One microphone cannot tell how much of the first blocks was noise.
            return current._replace(floor=self.before.floor)
        return self.before if self.named or self.age_blocks < MEMORY_BLOCKS else current

    def settle(self, phasors: np.ndarray, weight: np.ndarray) -> None:
        """Move from the search's coarse grid to the peak itself."""
        steered = self._beam.steer(phasors, self.direction[None])
        trusted = _trust(weight, self._beam.fit(steered.coherence[0]))
        offset, information = self._beam.offset(steered, 0, trusted)
        self._point(self.seen + offset * _STRIDE)
        self._motion = Motion(self.seen, information * _FIRST_GUESS)

    def predict(self) -> None:
        self.age_blocks += 1
        self.silent_blocks += 1
        self.absence_blocks += 1
        if self._motion.advance():
            self._point(self._motion.position)

    def heard(self, end_frame: int, own: np.ndarray, power: np.ndarray) -> None:
        self.silent_blocks, self.absence_blocks, self.offset_frame = 0, 0, end_frame
        self.loudest_power = max(self.loudest_power, float(own.ravel().dot(power.ravel())))

    def correct(self, steered: Steered, which: int, fit: np.ndarray, weight: np.ndarray) -> None:
        trusted = _trust(weight, fit)
        # A room bends one frequency the same way each time, so a repeat of it says little new.
        self._repeats *= _KEEP_REPEATS
        self._repeats += np.add.reduce(trusted) * _REPEAT_DISCOUNT + (1 - _KEEP_REPEATS)
        trusted /= self._repeats
        offset, information = self._beam.offset(steered, which, trusted)
        # Echo shortens every delay, which a flat array would take for height.
        at_best = sum(weight.dot(self._beam.perfect_fit).tolist()) + 1e-6
        misfit = 1 - float(weight.ravel().dot(fit.ravel())) / at_best
        outward = 1 + _ECHO_PULL * max(0, min(misfit, 1) - _CLEAN_MISFIT)
        self._motion.update((self.seen + offset * _STRIDE) * outward, information)
        self._point(self._motion.position)

    def distance(self, other: "Track") -> float:
        """As the array sees it: about the angle between them, in radians."""
        apart = self.seen - other.seen
        return float(apart.dot(apart)) ** 0.5

    def _point(self, position: np.ndarray) -> None:
        self.direction = self._geometry.direction_from(position, self._side)
        self.seen = self._geometry.axes.dot(self.direction)
        # The search for a moving source runs on through a pause, but a guess is not reported.
        if self.silent_blocks <= _REPORTED_COAST_BLOCKS:
            self.reported = self.direction


def _trust(weight: np.ndarray, fit: np.ndarray) -> np.ndarray:
    # A weight near 1 means a bin far above echo and noise, whose phase is worth much more.
    return weight / (_CEILING - weight) * np.square(np.maximum(fit, 0))
