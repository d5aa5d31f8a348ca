"""One sound from one place."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from edge.frontend.noise_floor import MEMORY_BLOCKS, Background
from edge.localize.motion import Motion
from edge.localize.track_features import TrackFeatures
from firmware_config.geometry import Geometry

BLUR_FALL = 0.15  # Slower than the root of the information, since a room repeats its errors.
_LEVEL_BLUR = 0.03  # Level sources are commoner than in the fit, so a clear one stays level.
_UNIT_SD_DEG, _SD_FALL, _MOST_SD_DEG = 5.0, 0.25, 30.0
_REPORTED_COAST_BLOCKS = 3
_KNOWN_STEPS, _STEP_BLOCKS, _SWELL = 3, 2, 1.5
_AIM_SLACK_M = 0.003  # Of path across the array: a fifth of a radian at 4 kHz.


class Step(NamedTuple):
    position: list[float]  # Where one block puts the source, along the array's axes.
    information: float
    log_blur: float  # Of the squared height above a flat array, at unit information.


class Track:
    _side: np.ndarray | None

    def __init__(
        self, geometry: Geometry, direction: np.ndarray, before: Background, onset_frame: int
    ) -> None:
        self.found_with_rank = geometry.rank
        self.direction = self.reported = direction
        self.before = before  # The background, before this sound joined it.
        self.onset_frame = self.offset_frame = onset_frame
        self.age_blocks = self.silent_blocks = 0
        self.absence_blocks = 0.0  # Like silent_blocks, but slower while it may be drowned out.
        self.is_located = geometry.rank > 0
        self.power = 0.0  # Its own bins' power, summed over this block; 0 if it was not heard.
        self.loudest_power = 1e-12  # Its own bins' power, summed over its loudest block.
        self.passed_gate = self.confirmed = False
        self.may_be_hum = False  # It was there from the start, and has no bearing of its own.
        self.named = False
        self.record = TrackFeatures()
        self.repeats = np.zeros_like(before.floor)  # The weight that each bin has had lately.
        self._information = self._log_blur = 0.0
        self._steps = self._stepped_at = 0
        self._onsets = 0.0
        self._begin(geometry, 1e-6)

    @property
    def direction_sd_deg(self) -> float:
        """The standard deviation of the reported azimuth."""
        return min(_MOST_SD_DEG, _UNIT_SD_DEG / (self._motion.information + 1e-6) ** _SD_FALL)

    def use(self, geometry: Geometry) -> None:
        """Go on with other microphones. What they cannot tell of its direction stays as it was."""
        self._begin(geometry, self._motion.information)
        unseen = self.direction - self.seen @ geometry.axes
        if geometry.rank < self.found_with_rank and unseen.any():
            self._side = unseen / np.linalg.norm(unseen)

    def background(self, current: Background) -> Background:
        """A steady sound fades into the current background after a while, unless it has a name."""
        if self.before.cold and self.confirmed and not self._geometry.rank:
            # One microphone cannot tell how much of the first blocks was noise.
            return current._replace(floor=self.before.floor)
        return self.before if self.named or self.age_blocks < MEMORY_BLOCKS else current

    def settle(self, step: Step) -> None:
        """Move from the search's coarse grid to the peak itself."""
        self._point(step.position)
        self._motion = Motion(self.seen, 1e-6)
        self.repeats[:] = 0

    def predict(self) -> None:
        self.power = 0.0
        self.age_blocks += 1
        self.silent_blocks += 1
        self.absence_blocks += 1
        if self._motion.advance():
            self._point(self._motion.position)

    def heard(self, end_frame: int, power: float) -> None:
        self.silent_blocks, self.absence_blocks, self.offset_frame = 0, 0, end_frame
        self.power, self.loudest_power = power, max(self.loudest_power, power)

    def needs_step(self, onsets: float) -> bool:
        """A known, still source is measured in every other block, or as it swells."""
        swells, self._onsets = onsets > self._onsets * _SWELL, onsets
        known = self._steps >= _KNOWN_STEPS and not self._motion.moving
        return swells or not known or self.age_blocks - self._stepped_at >= _STEP_BLOCKS

    def correct(self, step: Step) -> None:
        self._steps, self._stepped_at = self._steps + 1, self.age_blocks
        self._information += step.information
        self._log_blur += (step.log_blur - self._log_blur) * step.information / self._information
        self._motion.update(step.position, step.information)
        self._point(self._motion.position)

    def distance(self, other: "Track") -> float:
        """As the array sees it: about the angle between them, in radians."""
        return math.dist(self.seen, other.seen)

    def _begin(self, geometry: Geometry, information: float) -> None:
        self._geometry, self._side = geometry, None
        self.seen: list[float] = (geometry.axes @ self.direction).tolist()  # Along its axes.
        # Where the beam points. It lags a little, so that a still source's steering is reused.
        self.aim, self.aim_seen = self.direction, self.seen
        self._motion = Motion(self.seen, information)

    def _point(self, position: Sequence[float]) -> None:
        geometry, length = self._geometry, math.hypot(*position)
        reach = length if geometry.rank == 3 else max(length, 1)
        self.seen = [each / reach for each in position]
        if math.dist(self.seen, self.aim_seen) * geometry.aperture_m > _AIM_SLACK_M:
            self.aim, self.aim_seen = geometry.direction_from(self.seen, self._side), self.seen
        if geometry.rank < 3 and self._information:
            # Near a flat array's plane, delays hardly change with height. So a blurred reading
            # at or past the horizon most likely comes from a little above it.
            blur = max(math.exp(self._log_blur) / self._information**BLUR_FALL - _LEVEL_BLUR, 0)
            height = 1 - length**2
            reach = math.sqrt(length**2 + (height + math.hypot(height, blur)) / 2)
        self.direction = geometry.direction_from([each / reach for each in position], self._side)
        # The search for a moving source runs on through a pause, but a guess is not reported.
        if self.silent_blocks <= _REPORTED_COAST_BLOCKS:
            self.reported = self.direction
