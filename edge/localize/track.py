"""A direction that is sounding, or a sound that has none."""

import math
from collections import deque
from collections.abc import Sequence
from itertools import count
from typing import NamedTuple

import numpy as np

from edge.frontend.noise_floor import MEMORY_BLOCKS, Background
from edge.frontend.settings import BLOCK_FRAMES
from edge.frontend.sums import inner, ones, total
from edge.localize.block import Block
from edge.localize.motion import Motion
from edge.localize.track_features import TrackFeatures
from edge.localize.uncertainty import Uncertainty
from firmware_config.geometry import Geometry

BLUR_FALL = 0.15  # Slower than the root of the information, since a room repeats its errors.
KEPT_BEAMS = 8  # More recognise a later echo, and cost more. These reach 0.4 s.
PAUSE_BLOCKS = 3  # Fewer take a steady sound's flicker for a pause; more miss real ones.
_LEVEL_BLUR = 0.03  # Level sources are commoner than in the fit, so a clear one stays level.
_REPORTED_COAST_BLOCKS = 3  # More follow a mover through a pause, and overshoot where it stops.
_KNOWN_STEPS, _STEP_BLOCKS, _SWELL = 3, 2, 1.5  # Fewer steps cost less, and blur a little.
_LONG_STEPS = 8  # For each so many it waits a block more, up to twice. Fewer see a move later.
_AIM_SLACK_M = 0.003  # Of path across the array: a fifth of a radian at 4 kHz.
_SUSTAINED = 0.5  # Of its power, in every frame. Lower also passes noise, and slow echo.
_KEEP_NEW_POWER = 0.8  # Higher keeps a track's place through longer lulls.
_PAUSE_MARGIN = 2.0  # Over one block's power, which is a noisy reading of the background.
_numbers = count()


class Step(NamedTuple):
    position: list[float]  # Where one block puts the source, along the array's axes.
    information: float
    log_blur: float  # Of the squared height above a flat array, at unit information.
    misfit: float  # The mean of one less the coherence, over its own bins.


class Steering(NamedTuple):
    """A block as it was steered at a track. Arrays are (frames, bins)."""

    block: Block
    summed: np.ndarray
    own: np.ndarray
    fit: np.ndarray


class Track:
    _side: np.ndarray | None

    def __init__(
        self, geometry: Geometry, direction: np.ndarray, before: Background, onset_frame: int
    ) -> None:
        self.number = next(_numbers)
        self.found_with_rank = geometry.rank
        self.is_located = geometry.rank > 0  # If not, its direction means nothing.
        self.direction = self.reported = direction
        self.before = before  # The background, without this sound.
        self.onset_frame = self.offset_frame = onset_frame
        self.age_blocks = self.silent_blocks = self._unbroken_blocks = 0
        self.absence_blocks = 0.0  # Like silent_blocks, but slower while it may be drowned out.
        self.power = 0.0  # Its own bins' power, summed over this block; 0 if it was not heard.
        self.loudest_power = 1e-12
        self.new_power = 0.0  # The fading peak of its onsets' power, of which a fan has none.
        self.has_passed = self.confirmed = False  # Having passed, it may still wait for a place.
        self.may_be_hum = False  # It was there from the start, and has no bearing of its own.
        self.features = TrackFeatures()
        self.repeats = np.zeros_like(before.floor)  # The weight that each bin has had lately.
        self.spectrum = self.repeats[None]  # Its (frames, bins) power when it was last recognised.
        self.beams: deque[Steering] = deque(maxlen=KEPT_BEAMS)
        self._information = self._log_blur = 0.0
        self._steps = self._stepped_at = 0
        self._onsets = 0.0
        self._begin(geometry, 1e-6)

    @property
    def direction_sd_deg(self) -> float:
        """The standard deviation of the reported azimuth."""
        return self._uncertainty.sd_deg

    @property
    def is_steady(self) -> bool:
        """It has gone without a pause for so long that it may be in the noise floor."""
        return self._unbroken_blocks >= MEMORY_BLOCKS

    @property
    def has_never_paused(self) -> bool:
        return self._unbroken_blocks == self.age_blocks

    def use(self, geometry: Geometry) -> None:
        """Go on with other microphones. What they cannot tell of its direction stays as it was."""
        self._begin(geometry, self._motion.information)
        unseen = self.direction - self.seen @ geometry.axes
        if geometry.rank < self.found_with_rank and unseen.any():
            self._side = unseen / np.linalg.norm(unseen)

    def go_on_as(self, located: "Track") -> None:
        """A sound that had no direction has been found to have one."""
        kept = {"number": self.number, "onset_frame": self.onset_frame, "before": self.before}
        vars(self).update(vars(located) | kept | {"confirmed": True, "may_be_hum": False})

    def background(self, current: Background) -> Background:
        """What it must stand out from. However steady it is, it does not sink into that."""
        if self.before.cold and self.confirmed and not self._geometry.rank:
            # One microphone cannot tell how much of the first blocks was noise.
            return current._replace(floor=self.before.floor)
        return self.before

    def learn_background(self, pause: Block) -> None:
        """What sounds on in its pause is not this track, and may rise to the noise floor."""
        current = pause.background
        heard = ones(BLOCK_FRAMES).dot(pause.power) * (_PAUSE_MARGIN / BLOCK_FRAMES)
        share = np.minimum(np.maximum(self.before.floor, heard) / current.floor, 1)
        self.before = current.scaled(share)

    def settle(self, step: Step) -> None:
        """Move from the search's coarse grid to the peak itself."""
        self._point(step.position)
        self._motion = Motion(self.seen, 1e-6)
        self.repeats[:] = 0

    def predict(self) -> None:
        self.power = 0.0
        self.new_power *= _KEEP_NEW_POWER
        self._unbroken_blocks = (self._unbroken_blocks + 1) * (self.silent_blocks < PAUSE_BLOCKS)
        self.age_blocks += 1
        self.silent_blocks += 1
        self.absence_blocks += 1
        if self._motion.advance():
            self._point(self._motion.position)

    def hear(self, block: Block, own: np.ndarray, fit: np.ndarray | float = 1.0) -> np.ndarray:
        """`own` weighs its bins. Returns their power."""
        power = own * block.power
        self.silent_blocks, self.absence_blocks, self.offset_frame = 0, 0, block.end_frame
        self.power = total(power)
        self.loudest_power = max(self.loudest_power, self.power)
        self.new_power = max(self.new_power, inner(power * fit, block.fresh))
        return power

    def is_sustained(self, block: Block) -> bool:
        """Whether it was heard a block ago, and its spectrum is still there in every frame."""
        if self.silent_blocks > 1:
            return False
        spectrum = ones(len(self.spectrum)).dot(self.spectrum) / len(self.spectrum)
        lasting = np.minimum(np.minimum.reduce(block.power), spectrum)
        return total(lasting) > _SUSTAINED * total(spectrum)

    def needs_step(self, onsets: float) -> bool:
        """A known, still source is measured only now and then, or as it swells."""
        swells, self._onsets = onsets > self._onsets * _SWELL, onsets
        known = self._steps >= _KNOWN_STEPS and not self._motion.may_be_moving
        wait_blocks = _STEP_BLOCKS + min(2, self._steps // _LONG_STEPS)
        return swells or not known or self.age_blocks - self._stepped_at >= wait_blocks

    def correct(self, step: Step) -> None:
        self._steps, self._stepped_at = self._steps + 1, self.age_blocks
        self._information += step.information
        self._log_blur += (step.log_blur - self._log_blur) * step.information / self._information
        self._uncertainty.update(
            self.direction, self._motion.position, step.position, step.information, step.misfit
        )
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
        self._motion, self._uncertainty = Motion(self.seen, information), Uncertainty(geometry)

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
