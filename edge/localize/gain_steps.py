"""Notice a step of automatic gain control: the background, louder and in no other way changed."""

import numpy as np

from edge.frontend.gcc import CROSS_BITS
from edge.localize.beam import Beam
from edge.localize.block import BLOCK_FRAMES, Block

_BANDS = 6  # More tell a sound's colour from the background's better, and are each noisier.
_LEAST_GAIN, _MOST_GAIN = 1.7, 160.0  # Of power. A smaller step is harmless; a larger is a sound.
_SAME_GAIN = 0.25  # The spread of the bands' log gains. Wider takes more sounds for steps.
_SAME_PLACE = 0.15  # The change in squared coherence. Wider takes more faint sounds for steps.
_STEP_FRAMES = 2 * BLOCK_FRAMES  # A step is over this soon after the last quiet block.


class GainSteps:
    def __init__(self, beam: Beam) -> None:
        bands = np.array_split(beam.band.nonzero()[0], _BANDS)
        self._band_means = np.zeros((len(beam.band), _BANDS), np.float32)
        for index, bins in enumerate(bands):
            self._band_means[bins, index] = 1 / len(bins)
        self._band = beam.band / beam.band.sum()
        self.quiet: Block | None = None  # The last in which nothing stood out.

    def gain(self, block: Block) -> float | None:
        """By which the background has just been turned up, if that is all that happened."""
        if not self.quiet or not 0 < block.end_frame - self.quiet.end_frame <= _STEP_FRAMES:
            return None
        gains = (block.power / block.background.floor).dot(self._band_means)
        gain = sum(gains[-1].tolist()) / _BANDS
        if not _LEAST_GAIN < gain < _MOST_GAIN or np.log(gains.sum(axis=0)).std() > _SAME_GAIN:
            return None
        change = _cross(block.phasors[-1]) - _cross(self.quiet.phasors).mean(axis=0)
        # Bins two apart have independent noise, so their product holds the change alone.
        squares = (change[:, 2:] * change[:, :-2].conj()).real.dot(self._band[2:])
        return gain if squares.sum() <= _SAME_PLACE * len(squares) else None


def _cross(phasors: np.ndarray) -> np.ndarray:
    """Of each microphone with the next."""
    return phasors[..., 1:, :] * phasors[..., :-1, :].conj() * 2.0**-CROSS_BITS
