"""Start a tentative track from the bins that no other track explains."""

import numpy as np

from edge.localize.beam import Beam
from edge.localize.block import BLOCK_FRAMES, Block
from edge.localize.geometry import Geometry
from edge.localize.search import Search
from edge.localize.track import Track
from edge.localize.weights import QUIET_BINS, best_fit

_MOST_TENTATIVE = 2
_ONE_MICROPHONE_BINS = 4.0
_FEW_BINS, _FAINT = 5.0, 0.75
_CLAIM_FROM_FIT, _CLAIM_SLOPE = 0.3, 3.0
_APART = 0.4  # In radians, as the array sees them.


def unclaimed(weight: np.ndarray, fits: list[np.ndarray]) -> np.ndarray:
    if not fits:
        return weight
    left = (_CLAIM_FROM_FIT + 1 / _CLAIM_SLOPE - best_fit(fits)) * _CLAIM_SLOPE
    return weight * np.minimum(np.maximum(left, 0), 1)


class Finder:
    def __init__(self, geometry: Geometry, beam: Beam) -> None:
        self._geometry, self._beam = geometry, beam
        self._search = Search(geometry, beam) if geometry.rank else None

    def rest(self) -> None:
        if self._search:
            self._search.forget()

    def find(
        self, block: Block, start_frame: int, weight: np.ndarray, tracks: list[Track]
    ) -> Track | None:
        geometry, background, total = self._geometry, block.background, float(weight.sum())
        if self._search is None:
            if tracks or total < _ONE_MICROPHONE_BINS:
                return None
            track = Track(geometry, self._beam, geometry.side, background, start_frame)
            track.may_be_hum = background.cold
            return track
        # A fan's noise throws up a few faint bins now and then, and they do point at the fan.
        faint = total < QUIET_BINS or (total < _FEW_BINS and weight.max() < _FAINT)
        if faint or sum(not each.confirmed for each in tracks) == _MOST_TENTATIVE:
            self.rest()
            return None
        candidate = self._search.scan(block.phasors, weight)
        if candidate is None or (geometry.rank == 3 and _channels_are_copies(block)):
            return None
        onset_frame = start_frame - candidate.blocks_ago * BLOCK_FRAMES
        track = Track(geometry, self._beam, candidate.direction, background, onset_frame)
        track.settle(block.phasors, weight)
        if any(track.distance(other) < _APART for other in tracks):
            return None
        self.rest()
        # The same signal in W, X, Y and Z points along the diagonal.
        diagonal = bool(geometry.ambisonics) and track.direction.sum() > 1.7
        track.may_be_hum = background.cold and (candidate.undelayed or diagonal)
        return track


def _channels_are_copies(block: Block) -> bool:
    """No direction gives that on a solid array."""
    mantissa = block.spectra.mantissa[-1]
    return bool((mantissa[1:] == mantissa[0]).all())
