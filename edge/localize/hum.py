"""Tell a sound from electrical hum, when it was there from the start and on all channels at once.

Direction cannot, so time must: hum is steady, and a sound stops or changes.
"""

import numpy as np

from edge.localize.block import Block
from edge.localize.track import Track

_PATIENCE_BLOCKS = 32
_STOPPED_SHARE = 1 / 16  # Of its loudest block's power.
_CHANGED_BINS, _CHANGED_FIT = 8.0, 0.5


def has_stopped(track: Track, block: Block, band: np.ndarray) -> bool:
    return bool(block.power.sum(axis=0).dot(band) < track.loudest_power * _STOPPED_SHARE)


def has_changed(block: Block, salient: np.ndarray, fit: np.ndarray) -> bool:
    """Whether it has risen above the floor that was learnt from it."""
    own_bins = float(salient.ravel().dot(fit.ravel()))
    return not block.background.cold and own_bins > max(_CHANGED_BINS, _CHANGED_FIT * salient.sum())


def is_background(track: Track, block: Block) -> bool:
    """Hum that stayed steady, or noise that never looked like a source."""
    return track.age_blocks > _PATIENCE_BLOCKS or not (track.passed_gate or block.background.cold)
