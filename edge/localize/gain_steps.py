"""Notice a step of automatic gain control: the background, louder and in no other way changed."""

import numpy as np

from edge.frontend.gcc import CROSS_BITS
from edge.localize.beam import Beam
from edge.localize.block import Block

_BANDS = 6  # More tell a sound's colour from the background's better, and are each noisier.
_LEAST_GAIN, _MOST_GAIN = 1.7, 160.0  # Of power. A smaller step is harmless; a larger is a sound.
_SAME_GAIN = 0.2  # The spread of the bands' log gains. Wider takes more sounds for steps.
_SAME_PLACE = 0.15  # The change in squared coherence. Wider takes more faint sounds for steps.
_LEVEL = 1.4  # From frame to frame. Wider takes more sounds for steps, and narrower misses more.


class GainSteps:
    def __init__(self, beam: Beam) -> None:
        bands = np.array_split(beam.band.nonzero()[0], _BANDS)
        self._band_means = np.zeros((len(beam.band), _BANDS), np.float32)
        for index, bins in enumerate(bands):
            self._band_means[bins, index] = 1 / len(bins)
        self._band = beam.band / beam.band.sum()
        self.forget()

    def forget(self) -> None:
        self._quiet: Block | None = None
        self.is_suspected = False  # The next block will tell.

    def rest(self, block: Block) -> None:
        """Nothing stands out in it."""
        self._quiet, self.is_suspected = block, False

    def gain(self, block: Block) -> float | None:
        """By which the background was turned up a block ago, if that is all that happened."""
        quiet, self._quiet, was_suspected = self._quiet, None, self.is_suspected
        self.is_suspected = False
        if not quiet:
            return None
        gains = (block.power / block.background.floor).dot(self._band_means)
        *frames, last = (sum(each) / _BANDS for each in gains.tolist())
        if not _LEAST_GAIN < last < _MOST_GAIN or np.log(gains.sum(axis=0)).std() > _SAME_GAIN:
            return None
        change = _cross(block.phasors[-1]) - _cross(quiet.phasors).mean(axis=0)
        # Bins two apart have independent noise, so their product holds the change alone.
        squares = (change[:, 2:] * change[:, :-2].conj()).real.dot(self._band[2:])
        if squares.sum() > _SAME_PLACE * len(squares):
            return None
        if not was_suspected:
            self._quiet, self.is_suspected = quiet, True
            return None
        # A bang in a room can have the background's colour too, but it does not stay level.
        return last if max(*frames, last) < _LEVEL * min(*frames[1:], last) else None


def _cross(phasors: np.ndarray) -> np.ndarray:
    """Of each microphone with the next."""
    return phasors[..., 1:, :] * phasors[..., :-1, :].conj() * 2.0**-CROSS_BITS
