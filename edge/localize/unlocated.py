"""Give a track with no direction to a sound that stands out, lasts, and that no source explains."""

from collections import deque

import numpy as np

from edge.frontend.noise_floor import Background
from edge.frontend.sums import total
from edge.localize import hum
from edge.localize.beam import Beam
from edge.localize.block import BLOCK_FRAMES, Block
from edge.localize.track import Track
from firmware_config.geometry import Geometry

_HELD_BLOCKS = 3  # Fewer take shorter sounds, raindrops too, and leave less time to locate one.
_HELD_BESIDE_BLOCKS = 6  # The same beside a source. Fewer take its vowels; more miss a beep.
_CLEAR = (
    6.0  # Each bin's least power over the ceiling. Lower takes more of the background's swells.
)
_LOUD = 1.5  # Their power over the whole background's. Lower takes faint whistles too.
_ECHO_KEEP, _OVER_ECHO = 0.89, 2.0  # 8 dB a second: slower than echo, at the cost of quiet sounds.
_ALWAYS_COHERENT = 0.9  # The chance coherence above which any sound is the same on all channels.
_WIND_COHERENCE = 0.5  # Wind is not. Higher also refuses the bass of very unequal microphones.


class Unlocated:
    def __init__(self, geometry: Geometry, beam: Beam) -> None:
        self._geometry, self._beam = geometry, beam
        self._least: deque[np.ndarray] = deque(maxlen=_HELD_BESIDE_BLOCKS)
        self._echo_power, self._held_blocks = 0.0, _HELD_BLOCKS

    def rest(self, explained_power: float = 0.0) -> None:
        """In this block nothing stood out, or only sources with so much power."""
        self._least.clear()
        self._echo_power = max(self._echo_power * _ECHO_KEEP, explained_power)

    def held(self, block: Block, background: Background, is_alone: bool) -> np.ndarray | None:
        """Each bin's power that has lasted, if that is too much for background or for echo."""
        self._echo_power *= _ECHO_KEEP
        self._least.append(np.minimum.reduce(block.power))
        blocks = self._held_blocks = _HELD_BLOCKS if is_alone else _HELD_BESIDE_BLOCKS
        if len(self._least) < blocks or background.cold:
            return None
        least_power = max(
            _LOUD * float(background.floor.dot(self._beam.band)),
            _OVER_ECHO * self._echo_power / BLOCK_FRAMES,
        )
        if self._least[-1].dot(self._beam.audible) < least_power:
            return None
        held = np.minimum.reduce(list(self._least)[-blocks:])
        held *= self._beam.audible * (held > _CLEAR * background.ceiling)
        if total(held) < least_power or hum.is_certain(block, self._geometry):
            return None
        return None if self._is_wind(block, held) else held

    def start(self, block: Block) -> Track:
        onset_frame = block.end_frame - self._held_blocks * BLOCK_FRAMES - BLOCK_FRAMES // 2
        track = Track(self._geometry, np.eye(3)[0], block.background, max(0, onset_frame))
        track.is_located = False
        return track

    def _is_wind(self, block: Block, held: np.ndarray) -> bool:
        """Each microphone has its own gusts, even in the bass."""
        bass = held * (self._beam.chance > _ALWAYS_COHERENT)
        if total(bass) < total(held) / 2:
            return False
        coherence = self._beam.steer(block.phasors, np.zeros((1, 3))).coherence[0]
        return bool(coherence.mean(axis=0).dot(bass) < _WIND_COHERENCE * total(bass))
