"""Look now and then for a sound that has risen too slowly to stand out from the noise floor."""

import numpy as np

from edge.frontend.noise_floor import MEMORY_BLOCKS, Background
from edge.localize.beam import Beam

_CHECK_BLOCKS = 16  # Fewer find such a sound sooner, and cost more.
# Of the old floor, at each check. A sound that rises more slowly, by 8 dB a minute, is background.
_MOST_RISE, _MOST_FALL = 1.03, 0.7
_RISEN, _RISEN_BINS = 6.0, 2  # Lower finds it sooner, and follows more of the background's swells.
_SEARCH_BLOCKS = 6  # More find a fainter sound, and cost more.
_MARGIN = 4.0  # Of the old floor's ceiling. Narrower counts more bins, and more noise.
_KEPT_RISE = 2.5  # After a search. Higher searches again after less of a further rise.


class SlowRise:
    """Keeps an old floor, which follows the noise floor only slowly."""

    def __init__(self, beam: Beam) -> None:
        self._band, self._old = beam.band, np.zeros_like(beam.band)
        self._blocks = self._search_blocks = 0

    @property
    def is_searching(self) -> bool:
        return self._search_blocks > 0

    def background(self, now: Background) -> Background:
        """What new sounds must stand out from in this block: `now`, or the old floor."""
        self._blocks = 0 if now.cold else self._blocks + 1
        if self._blocks < MEMORY_BLOCKS:
            self.absorb(now)
        elif self._search_blocks:
            self._search_blocks -= 1
            if not self._search_blocks:
                self._old = np.maximum(self._old, now.floor / _KEPT_RISE)
        elif self._blocks % _CHECK_BLOCKS == 0:
            rise = now.floor / self._old
            self._old = self._old * np.minimum(np.maximum(rise, _MOST_FALL), _MOST_RISE)
            if self._band.dot(rise > _RISEN) >= _RISEN_BINS:
                self._search_blocks = _SEARCH_BLOCKS
        if not self._search_blocks:
            return now
        return Background(self._old, np.minimum(self._old * _MARGIN, now.ceiling), cold=False)

    def absorb(self, now: Background) -> None:
        """All that is in the noise floor now is background."""
        self._old, self._search_blocks = now.floor, 0

    def recall(self, before: Background) -> None:
        """A track with this background was lost, and its sound may go on in the noise floor."""
        self._old = np.minimum(self._old, before.floor)

    def scale(self, gain: float) -> None:
        self._old = self._old * gain
