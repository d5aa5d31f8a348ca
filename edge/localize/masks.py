"""Time-frequency masks: the part of each bin that belongs to a track."""

from collections.abc import Sequence

import numpy as np

from edge.localize.block import Block
from edge.localize.track import Track

_SHARPNESS = 6.0  # Higher keeps rivals out better, and loses more of a track's own echo.
_BACKGROUND_COHERENCE = 0.3  # A bin that fits no source better than this is echo or noise.
_UNLOCATED_COHERENCE = 0.7  # A track with no direction yields only the bins that clearly fit one.


def share_of_blocks(blocks: Sequence[Block], track: Track, tracks: Sequence[Track]) -> np.ndarray:
    """(frames, bins) from 0 to 1, for `blocks` end to end. `tracks` are all that compete."""
    power = np.concatenate([block.power for block in blocks])
    coherences = np.array([_coherence(block, each) for each in tracks for block in blocks])
    own = divide_bins(coherences.reshape(len(tracks), *power.shape))[tracks.index(track)]
    own *= audible(power, track.background(blocks[-1].background).floor)
    return own


def divide_bins(coherences: np.ndarray) -> np.ndarray:
    """Among the sources, by how well each bin fits them: (sources, frames, bins)."""
    claims = np.exp((coherences - _BACKGROUND_COHERENCE) * _SHARPNESS)
    return claims / (np.add.reduce(claims) + 1)


def audible(power: np.ndarray, floor: np.ndarray) -> np.ndarray:
    """The part of each bin's power that is not background, from 0 to 1."""
    return np.maximum(1 - 2 * floor / power, 0)


def _coherence(block: Block, track: Track) -> np.ndarray:
    if not track.is_located and block.beam.microphones > 1:
        return np.full_like(block.power, _UNLOCATED_COHERENCE)
    if track.number not in block.coherences:
        steered = block.beam.steer(block.phasors, track.direction[None])
        block.coherences[track.number] = steered.coherence[0]
    return block.coherences[track.number]
