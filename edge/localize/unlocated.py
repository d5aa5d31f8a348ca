"""Give a track with no direction to a sound that stands out, lasts, and that no source explains."""

from collections import deque

import numpy as np

from edge.frontend.noise_floor import Background
from edge.frontend.settings import BLOCK_FRAMES
from edge.frontend.sums import inner, total
from edge.localize import hum
from edge.localize.beam import Beam
from edge.localize.block import Block
from edge.localize.track import Track
from edge.localize.weights import salience, stands_out
from firmware_config.geometry import Geometry

_HELD_BLOCKS = 3  # Fewer take shorter sounds, raindrops too, and leave less time to locate one.
_HELD_BESIDE_BLOCKS = 6  # The same beside a source. Fewer take its vowels; more miss a beep.
_LOCATED_LATE_BLOCKS = 16  # Longer joins more sounds to their late direction, or to another's.
# Each bin's least power over the ceiling. Lower takes more of the background's swells.
_CLEAR = 6.0
_LOUD = 1.5  # Their power over the whole background's. Lower takes faint whistles too.
_ECHO_KEEP, _OVER_ECHO = 0.89, 2.0  # 8 dB a second: slower than echo, at the cost of quiet sounds.
_BESIDE_KEEP = 0.985  # The same beside a source. Lower takes a talker's duller words for another.
_ALWAYS_COHERENT = 0.9  # The chance coherence above which any sound is the same on all channels.
_WIND_COHERENCE = 0.5  # Wind is not. Higher also refuses the bass of very unequal microphones.


class Unlocated:
    def __init__(self, geometry: Geometry, beam: Beam) -> None:
        self._geometry, self._beam = geometry, beam
        self._least: deque[np.ndarray] = deque(maxlen=_HELD_BESIDE_BLOCKS)
        self._echo_power = 0.0
        self.track: Track | None = None  # There is one at most, since none could be told from it.

    def rest(self, explained_power: float = 0.0) -> None:
        """In this block nothing stood out, or only sources with so much power."""
        self._least.clear()
        self._echo_power = max(self._echo_power * _ECHO_KEEP, explained_power)

    def listen(
        self, block: Block, now: Background, salient: np.ndarray, fits: dict[Track, np.ndarray]
    ) -> Track | None:
        """Carry `track` on if it sounds. Returns a new one if there is none, and should be."""
        track, held = self.track, None
        background = track.before if track else now
        blocks = _HELD_BESIDE_BLOCKS if any(each.confirmed for each in fits) else _HELD_BLOCKS
        explained = sum(each.power for each, fit in fits.items() if _explains(each, fit, salient))
        if explained:
            self.rest(explained)
        else:
            held = self._held(block, background, blocks)
        if held is not None:
            track = track or self._start(block, blocks)
            track.spectrum = held[None]
        elif not (track and track.is_sustained(block)):
            return None
        own = salience(block.power, background.ceiling, self._beam.audible)
        track.hear(block, own * (track.spectrum > 0) if explained else own)
        if self.track:
            return None
        track.new_power = track.power
        return track

    def hand_over(self, located: Track) -> bool:
        """If `track` is young, this is the same sound, and it goes on with that direction."""
        if not self.track or self.track.age_blocks >= _LOCATED_LATE_BLOCKS:
            return False
        self.track.go_on_as(located)
        self.track = None
        return True

    def _held(self, block: Block, background: Background, blocks: int) -> np.ndarray | None:
        """Each bin's power that has lasted, if that is too much for background or for echo."""
        self._echo_power *= _ECHO_KEEP if blocks == _HELD_BLOCKS else _BESIDE_KEEP
        self._least.append(np.minimum.reduce(block.power))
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

    def _start(self, block: Block, blocks: int) -> Track:
        onset_frame = block.end_frame - blocks * BLOCK_FRAMES - BLOCK_FRAMES // 2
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


def _explains(track: Track, fit: np.ndarray, salient: np.ndarray) -> bool:
    """Whether it is a source, and what stands out in this block is its sound."""
    if track.silent_blocks or not track.has_passed:
        return False
    return not track.is_steady or stands_out(inner(salient, fit), total(salient))
