"""Tell a sound from electrical hum, when it was there from the start and on all channels at once.

Direction cannot, so time must: hum is steady, and a sound stops or changes.
"""

import numpy as np

from edge.frontend.settings import BLOCK_FRAMES
from edge.frontend.sums import inner, total
from edge.localize.block import Block
from edge.localize.track import Track
from firmware_config.geometry import Geometry

_PATIENCE_BLOCKS = 32  # Longer waits for a longer sound to stop, and reports it later.
_NEW_SOUND = 10.0  # So many times the power is another sound. Lower cuts the start off a swell.
_STOPPED_SHARE = 1 / 16  # Of its loudest block's power.
_CHANGED_BINS, _CHANGED_FIT = 8.0, 0.5  # Fewer take a fainter change, and more of hum's flicker.
_DIAGONAL = 1.65  # The same signal in W, X, Y and Z points along it, where the sum is root 3.


def is_certain(block: Block, geometry: Geometry) -> bool:
    """Whether the channels are copies, which no direction gives on a solid array."""
    mantissa = block.spectra.mantissa[-1]
    return geometry.rank == 3 and bool((mantissa[1:] == mantissa[0]).all())


def is_suspect(track: Track, block: Block, geometry: Geometry, undelayed: bool) -> bool:
    diagonal = bool(geometry.ambisonics) and track.direction.sum() > _DIAGONAL
    return block.background.cold and (undelayed or diagonal)


def clear_if_changed(track: Track, block: Block, salient: np.ndarray) -> None:
    """It is no hum if it has risen above the noise floor that was learnt from it."""
    own_bins = inner(salient, block.beam.fit(block.coherences[track.number]))
    least_bins = max(_CHANGED_BINS, _CHANGED_FIT * total(salient))
    if block.background.cold or own_bins <= least_bins:
        return
    track.may_be_hum = False
    if track.power > _NEW_SOUND * BLOCK_FRAMES * total(block.background.floor):
        track.onset_frame, track.before = block.end_frame - BLOCK_FRAMES, block.background


def has_stopped(track: Track, block: Block) -> bool:
    return bool(block.power.sum(axis=0).dot(block.beam.band) < track.loudest_power * _STOPPED_SHARE)


def is_background(track: Track, block: Block) -> bool:
    """Hum that stayed steady, or noise that never looked like a source."""
    is_doubtful = not (track.has_passed or block.background.cold)
    return track.may_be_hum and (is_doubtful or track.age_blocks > _PATIENCE_BLOCKS)
