"""Track confirmation: whether a tentative track is a source. See tools/recipes/localiser.py."""

import math
from pathlib import Path

import numpy as np

from edge.frontend.settings import FrontEndSettings
from edge.frontend.sums import inner
from edge.localize.beam import Beam
from edge.localize.block import Block
from edge.localize.reflections import NO_COPY, Reflections, is_plain_echo
from edge.localize.track import Track
from edge.localize.track_features import evenness, weightings
from edge.localize.weights import best_fit
from firmware_config.geometry import Geometry

WEIGHTS_PATH = Path(__file__).with_name("confirmation.npz")
_MARGIN = 0.5  # In log odds. A source that fails mostly passes a block later; a false event stays.
_FAR, _LONG_SILENT_BLOCKS = 1.5, 16  # What stands in for the nearest source when there is none.
_KEEP_PEAK = 0.7  # Of the power before, for each block: about as fast as a hall's echo falls.


class Confirmation:
    """A perceptron with one hidden layer, on cues that mean the same for every array."""

    def __init__(self, geometry: Geometry, beam: Beam, settings: FrontEndSettings) -> None:
        with np.load(WEIGHTS_PATH) as weights:
            self.hidden, self.output = weights["hidden"], weights["output"]
        self._rank, self._band = geometry.rank, beam.band
        self._sharpness = beam.radians_per_s / beam.radians_per_s[-1]
        self._reflections = Reflections(geometry, settings)
        # A baffle, or a channel's own pattern, makes the levels unequal for a far source too.
        self._is_even = not (geometry.ambisonics or geometry.array.sphere_radius_m)
        partners = max(1, len(geometry.positions_m) - 1)
        size = math.log(geometry.spacings_m.mean() / 0.05 + 0.1)
        self._array_cues = [1.0, self._rank == 1, self._rank == 2, 1 / partners, size]
        self._array_cues += [self._is_even, bool(geometry.ambisonics)]
        self.reset()

    def reset(self) -> None:
        self._peak_power = 0.0

    def rest(self) -> None:
        self._peak_power *= _KEEP_PEAK

    def review(
        self, block: Block, salient: np.ndarray, fits: dict[Track, np.ndarray], slow_rise: bool
    ) -> None:
        """Judge the tentative tracks that are sounding."""
        power = inner(block.power, salient) + 1e-12
        earlier_power, self._peak_power = (
            self._peak_power,
            max(power, self._peak_power * _KEEP_PEAK),
        )
        tentative = [track for track in fits if not (track.has_passed or track.silent_blocks)]
        if not tentative:
            return
        counts, even = weightings(salient, block), evenness(block) if self._is_even else 0.7
        block_cues = [
            float(block.background.cold),
            float(slow_rise),
            math.log10(power / (power + earlier_power) + 1e-3),  # Low in the tail of an echo.
            min(4.0, math.log10(1 + power / float(block.background.floor.dot(self._band)))),
        ]
        for track in tentative:
            others = [other for other in fits if other is not track]
            rival_fit = best_fit([fits[other] for other in others] or [0 * fits[track]])
            track.features.add(counts, fits[track], rival_fit, self._sharpness, even)
            # One microphone has no direction to doubt.
            track.has_passed = not self._rank or self.passes(
                track,
                others,
                self._array_cues + _track_cues(track, others) + block_cues + track.features.cues(),
            )

    def passes(self, track: Track, others: list[Track], cues: list[float]) -> bool:
        """The test for a reflection is costly, so it is spared a track that fails without it."""
        if not self._accepts(cues + NO_COPY):
            return False
        likeness = self._reflections.cues(track, others)
        return not is_plain_echo(likeness) and self._accepts(cues + likeness)

    def _accepts(self, cues: list[float]) -> bool:
        return bool(self.output.dot(np.maximum(self.hidden.dot(cues), 0)) > _MARGIN)


def _track_cues(track: Track, others: list[Track]) -> list[float]:
    sources = [other for other in others if other.confirmed]
    x, y, z = track.direction.tolist()
    # Floor and ceiling echo a source from its own azimuth.
    same_azimuth = [
        math.cos(math.atan2(y, x) - math.atan2(each.direction[1], each.direction[0]))
        for each in sources
    ]
    rival_power = sum(each.new_power for each in sources)
    return [
        math.log(track.features.blocks),
        math.log1p(track.age_blocks),
        abs(z),
        len(sources),
        len(others),
        min((track.distance(each) for each in sources), default=_FAR),
        min((each.silent_blocks for each in sources), default=_LONG_SILENT_BLOCKS) ** 0.5,
        max([0.0, *same_azimuth]) ** 8,
        math.log10(track.new_power / (track.new_power + rival_power + 1e-20) + 1e-3),
        min((each.age_blocks for each in sources), default=_LONG_SILENT_BLOCKS) < 3,
    ]
