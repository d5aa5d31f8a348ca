"""Track initiation: start a tentative track from the bins that no other track explains."""

import math

import numpy as np

from edge.frontend.settings import BLOCK_FRAMES
from edge.frontend.sums import inner, total
from edge.localize import hum
from edge.localize.beam import Beam
from edge.localize.block import Block
from edge.localize.srp_phat import Candidate, SrpPhat
from edge.localize.track import Track
from edge.localize.weights import QUIET_BINS, best_fit
from firmware_config.geometry import Geometry

_OUSTS = 6.0  # So many times a tentative track's power takes its place. Lower searches more often.
MOST_TENTATIVE = 2  # More find a source amid echoes sooner, and steer more beams.
_ONE_MICROPHONE_BINS = 4.0  # Fewer hear fainter sounds, and more of the noise.
_FEW_BINS, _FAINT = 3.0, 0.75  # Lower values search for fainter sounds, and more often in vain.
# Lower leaves less echo to search, and less of a neighbour.
_CLAIM_FROM_FIT, _CLAIM_SLOPE = 0.3, 3.0
_STRAY_SHARE = 0.15  # So many of a source's own onsets fit it badly.
_APART = 0.4  # In radians, as the array sees them. Lower splits one source in two more often.
_KEEP_CLUTTER = 0.992  # For each frame. Higher remembers rain for longer after it has stopped.


class Initiation:
    def __init__(self, geometry: Geometry, beam: Beam) -> None:
        self._geometry = geometry
        self._search = SrpPhat(geometry, beam) if geometry.rank else None
        self._clutter, self._last_frame = 0.0, 0  # A fading count of the tracks started.

    def rest(self) -> None:
        if self._search:
            self._search.forget()

    def find(self, block: Block, fresh: np.ndarray, fits: dict[Track, np.ndarray]) -> Track | None:
        """`fresh` weighs the bins that hold an onset, and `fits` are those of every track."""
        geometry, start_frame = self._geometry, block.end_frame - BLOCK_FRAMES
        if self._search is None:
            if fits or total(fresh) < _ONE_MICROPHONE_BINS:
                return None
            candidate: Candidate | None = Candidate(geometry.side, blocks_ago=0, undelayed=True)
        else:
            candidate = self._scan(self._search, block, fresh, fits)
        if candidate is None:
            return None
        onset_frame = start_frame - candidate.blocks_ago * BLOCK_FRAMES
        track = Track(geometry, candidate.direction, block.background, onset_frame)
        if any(track.distance(other) < _APART for other in fits) or hum.is_certain(block, geometry):
            return None
        self.rest()
        track.may_be_hum = hum.is_suspect(track, block, geometry, candidate.undelayed)
        self._clutter *= _KEEP_CLUTTER ** abs(block.end_frame - self._last_frame)
        self._clutter, self._last_frame = self._clutter + 1, block.end_frame
        clutter = math.log(self._clutter)
        track.features.at_birth = [candidate.undelayed, candidate.runner_up, clutter]
        return track

    def _scan(
        self, search: SrpPhat, block: Block, fresh: np.ndarray, fits: dict[Track, np.ndarray]
    ) -> Candidate | None:
        weight = fresh * _unclaimed(list(fits.values())) if fits else fresh
        bins = total(weight)
        # A fan's noise throws up a few faint bins now and then, and they do point at the fan.
        faint = bins < QUIET_BINS or (bins < _FEW_BINS and np.maximum.reduce(weight, None) < _FAINT)
        waiting = [each.new_power for each in fits if not each.confirmed]
        is_full = len(waiting) >= MOST_TENTATIVE
        crowded = is_full and inner(weight, block.power) < _OUSTS * max(waiting)
        if faint or crowded or bins < _STRAY_SHARE * total(fresh):
            search.forget()
            return None
        return search.scan(block.phasors, weight)


def _unclaimed(fits: list[np.ndarray]) -> np.ndarray:
    left = (_CLAIM_FROM_FIT + 1 / _CLAIM_SLOPE - best_fit(fits)) * _CLAIM_SLOPE
    return np.minimum(np.maximum(left, 0), 1)
