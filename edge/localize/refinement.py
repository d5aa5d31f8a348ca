"""DOA refinement: how far a track's aim is from its source. See tools/recipes/localiser.py."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from edge.frontend.gcc import CROSS_BITS
from edge.frontend.settings import BLOCK_FRAMES
from edge.frontend.sums import inner, ones, total
from edge.localize.beam import Beam
from edge.localize.block import Block
from edge.localize.track import Step, Track
from firmware_config.geometry import Geometry

WEIGHTS_PATH = Path(__file__).with_name("refinement.npz")
LEAST_CUE = 1e-3  # Under the logs. Lower tells cleaner bins apart, which real arrays never give.
KEEP_REPEATS = 0.95  # Higher trusts a held tone less, and a moving one too.
MISFIT_CUE, FIT_CUE = 2, 3  # The rows that hang on the aim. See `Refinement.cues`.
_MOST_ECHO = 8.0  # A bin with more echo than this is worth no less.
_LARGEST_PHASE = 20.0  # The fit met no wider array.


class Sighting(NamedTuple):
    """A block as one track sees it. Arrays are (frames, bins) unless it says otherwise."""

    block: Block
    phasors: np.ndarray  # (frames, microphones, bins), turned to the track's aim
    summed: np.ndarray
    coherence: np.ndarray
    fit: np.ndarray  # At least 0.
    own: np.ndarray  # The salience of the bins that fit no other source better.


class Refinement:
    """A Gauss-Newton step on the bins' phases, with each bin's part set by a small perceptron.

    For each bin it gives a weight; a stride, since weighting by fit shortens the step; an outward
    pull, since echo shortens every delay, which a flat array would take for height; and a blur.
    The direction itself is not among its cues.
    """

    def __init__(self, geometry: Geometry, beam: Beam) -> None:
        with np.load(WEIGHTS_PATH) as weights:
            self._hidden, self._output = weights["hidden"], weights["output"]
        spread_m = geometry.positions_m @ geometry.axes.T
        radius_m = np.sqrt(np.square(spread_m).mean())
        # The phase that a unit of direction makes at a typical microphone.
        self.phase = beam.radians_per_s * np.float32(radius_m / geometry.speed_of_sound_m_s)
        self._to_offset = np.linalg.pinv(spread_m) * radius_m * 2.0**-CROSS_BITS / beam.microphones
        self._totals = np.tile([self.phase, np.ones_like(self.phase)], BLOCK_FRAMES).T.copy()
        steady = [
            1.0,
            beam.chance,
            np.log(self.phase.clip(LEAST_CUE, _LARGEST_PHASE)),
            np.log1p(beam.radians_per_s / 1000),
            1 / (beam.microphones - 1),
            geometry.rank == 1,
            geometry.rank == 2,
        ]
        # Each bin's noise, noise with echo, misfit and fit; its frame's bins, onsets and fits.
        self.cues = np.empty((7 + len(steady), BLOCK_FRAMES, len(self.phase)), np.float32)
        for row, cue in zip(self.cues[7:], steady, strict=True):
            row[:] = cue
        self._counts = np.empty_like(self.cues[:3])
        self._outputs = np.zeros((len(self._output), len(self._totals)), np.float32)
        self._weight, self._stride = self._outputs[:2].reshape(2, BLOCK_FRAMES, -1)

    def measure(self, track: Track, sighting: Sighting) -> Step:
        cues, outputs = self._fill_cues(sighting), self._outputs
        # Most bins hold nothing of this source, and will get no weight whatever their outputs.
        [used] = (self._counts[2].ravel() > 0).nonzero()
        hidden = self._hidden.dot(cues.take(used, 1))
        outputs[:, used] = self._output.dot(np.maximum(hidden, 0, out=hidden))
        weight, stride = self._weight, self._stride
        np.exp(weight, out=weight)
        weight *= self._counts[2]
        weight *= sighting.fit
        # A room bends one frequency the same way each time, so a repeat of it says little new.
        track.repeats *= KEEP_REPEATS
        track.repeats += ones(BLOCK_FRAMES).dot(weight)
        weight /= track.repeats + 1
        outputs[1:] *= outputs[0]
        (information, _), _, (_, pull), (blur, _) = outputs.dot(self._totals).tolist()
        information += 1e-6
        reference = sighting.summed.conj()
        reference *= stride
        slopes = np.add.reduce(sighting.phasors @ reference[:, :, None]).imag[:, 0]
        offsets = self._to_offset.dot(slopes).tolist()
        position = [
            aim + (offset + aim * pull) / information
            for aim, offset in zip(track.aim_seen, offsets, strict=True)
        ]
        counts = self._counts[2]
        misfit = 1 - inner(counts, sighting.coherence) / (total(counts) + 1e-9)
        return Step(position, information, blur / information, misfit)

    def _fill_cues(self, sighting: Sighting) -> np.ndarray:
        cues, counts, own = self.cues, self._counts, sighting.own
        noise = np.subtract(1, own, out=cues[0])
        np.add(noise, np.minimum(sighting.block.echo, _MOST_ECHO), out=cues[1])
        np.subtract(1, sighting.coherence, out=cues[MISFIT_CUE])
        ratios = cues[:FIT_CUE]
        np.log(np.maximum(ratios, LEAST_CUE, out=ratios), out=ratios)
        cues[FIT_CUE], counts[0] = sighting.fit, own
        np.multiply(own, sighting.block.onset, out=counts[1])
        np.multiply(own, sighting.fit, out=counts[2])
        cues[4:7] = np.log1p(counts.dot(ones(len(self.phase))))[..., None]
        return cues.reshape(len(cues), -1)
