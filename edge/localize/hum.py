"""Tell a sound from electrical hum, when it was there from the start and on all channels at once.

Direction cannot, so time must: hum is steady, and a sound stops or changes.
"""

import numpy as np

from edge.frontend.sums import total
from edge.localize.block import Block
from edge.localize.track import Track
from firmware_config.geometry import Geometry

_PATIENCE_BLOCKS = 32
_STOPPED_SHARE = 1 / 16  # Of its loudest block's power.
_CHANGED_BINS, _CHANGED_FIT = 8.0, 0.5
_DIAGONAL = 1.65  # The same signal in W, X, Y and Z points along it, where the sum is root 3.


def is_certain(block: Block, geometry: Geometry) -> bool:
    """Whether the channels are copies, which no direction gives on a solid array."""
    mantissa = block.spectra.mantissa[-1]
    return geometry.rank == 3 and bool((mantissa[1:] == mantissa[0]).all())


def is_suspect(track: Track, block: Block, geometry: Geometry, undelayed: bool) -> bool:
    diagonal = bool(geometry.ambisonics) and track.direction.sum() > _DIAGONAL
    return block.background.cold and (undelayed or diagonal)


def has_changed(track: Track, block: Block, salient: np.ndarray) -> bool:
    """Whether it has risen above the floor that was learnt from it."""
    own_bins = float(np.vdot(salient, block.beam.fit(block.coherences[track])))
    least_bins = max(_CHANGED_BINS, _CHANGED_FIT * total(salient))
    return not block.background.cold and own_bins > least_bins


def has_stopped(track: Track, block: Block) -> bool:
    return bool(block.power.sum(axis=0).dot(block.beam.band) < track.loudest_power * _STOPPED_SHARE)


def is_background(track: Track, block: Block) -> bool:
    """Hum that stayed steady, or noise that never looked like a source."""
    return track.age_blocks > _PATIENCE_BLOCKS or not (track.passed_gate or block.background.cold)
