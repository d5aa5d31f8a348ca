"""Start, follow and end the tracks of up to three sources.

The finder starts a tentative track, which counts as a source once the gate has confirmed it.
"""

import numpy as np

from edge.frontend.noise_floor import NoiseFloor
from edge.frontend.settings import FrontEndSettings
from edge.frontend.sums import ones, total
from edge.localize import hum
from edge.localize.association import Association
from edge.localize.beam import Beam
from edge.localize.block import BLOCK_FRAMES, Block
from edge.localize.confirmation import Confirmation
from edge.localize.initiation import Initiation
from edge.localize.track import Track
from edge.localize.weights import QUIET_BINS, Onsets, salience
from firmware_config.geometry import Geometry

MOST_SOURCES = 3
_HOLD_BLOCKS = 19  # 1.2 s, which bridges the pauses in speech.
_BUSY_BINS, _BUSY_PATIENCE = 2.0, 0.75  # Amid other new sound, a source is waited for longer.
_TENTATIVE_HOLD_BLOCKS = 2
_YIELD_BLOCKS = 4  # A source silent for this long gives its place to a fourth.
_MERGED = 0.3  # In radians, as the array sees them.


class Tracker:
    sources: list[Track]
    _tentative: list[Track]

    def __init__(self, geometry: Geometry, settings: FrontEndSettings, source_rate_hz: int) -> None:
        self._bins, self._settings, self._source_rate_hz = settings.bins, settings, source_rate_hz
        self._build(geometry)
        self.reset()

    @property
    def idle_blocks(self) -> float:
        """If no new sound comes, so many more blocks will neither start nor end a source."""
        if not self._resting or self._tentative:
            return 0
        return min((_HOLD_BLOCKS - each.absence_blocks for each in self.sources), default=np.inf)

    def use(self, geometry: Geometry) -> None:
        """Go on with other microphones. A source ends only if they could prove it elsewhere."""
        self._floor.widen(self.beam.microphones / len(geometry.positions_m))
        self._build(geometry)
        self._tentative = []
        self.sources = [track for track in self.sources if track.found_with_rank >= geometry.rank]
        for track in self.sources:
            track.use(geometry)

    def absorb(self, track: Track) -> None:
        """End a steady track, and take its sound as background from now on."""
        self.sources = [each for each in self.sources if each is not track]

    def reset(self) -> None:
        self._floor, self._onsets = NoiseFloor(self._bins), Onsets(self._bins)
        self.interrupt()

    def interrupt(self) -> None:
        """Drop every track and count frames from 0 again, but keep the floor."""
        self.sources, self._tentative = [], []
        self._end_frame = 0
        self.gate.reset()
        self._rest()

    def update(self, block: Block) -> None:
        """Bring `sources` up to the end of one more block."""
        self._end_frame += BLOCK_FRAMES
        block.beam, block.end_frame = self.beam, self._end_frame
        now = block.background = self._floor.update(block.power)
        tracks = self.sources + self._tentative
        for track in tracks:
            track.predict()
        ceilings = np.array([now.ceiling, *(track.background(now).ceiling for track in tracks)])
        salient = salience(block.power, ceilings[:, None], self.beam.band)
        bins_above = salient.reshape(len(salient), -1).dot(ones(block.power.size)).tolist()
        if not self.sources or any(track.background(now) is now for track in self.sources):
            self._floor.adapt(bins_above[0])
        if max(bins_above) < QUIET_BINS:
            self._rest()
        else:
            self._listen(block, tracks, salient)
        if self.sources or self._tentative:
            self._confirm(block)
            self._prune()

    def _build(self, geometry: Geometry) -> None:
        self.beam = Beam(geometry, self._settings, self._source_rate_hz)
        self.gate = Confirmation(geometry, self.beam)
        self.follower = Association(geometry, self.beam)
        self._finder = Initiation(geometry, self.beam)

    def _rest(self) -> None:
        self._resting = True
        self._onsets.forget()
        self._finder.rest()
        self.gate.rest()

    def _listen(self, block: Block, tracks: list[Track], salient: np.ndarray) -> None:
        """`salient` is against the current background, and then against each track's own."""
        self._resting = False
        block.onset, block.echo = self._onsets.weigh(block.power), self._onsets.echo
        fresh = block.onset * salient[0]
        fresh_bins = total(fresh)
        if fresh_bins > _BUSY_BINS:
            for track in self.sources:
                track.absence_blocks -= _BUSY_PATIENCE
        fits = self.follower.follow(block, tracks, salient[1:]) if tracks else {}
        if fresh_bins < QUIET_BINS:
            self._finder.rest()
        elif newcomer := self._finder.find(block, fresh, fits):
            fits[newcomer] = self.follower.admit(block, newcomer, salient[0], list(fits.values()))
            self._tentative.append(newcomer)
        self.gate.review(block, salient[0], fits)
        for track in self._tentative:
            if track.may_be_hum and hum.has_changed(track, block, salient[0]):
                track.may_be_hum = False

    def _confirm(self, block: Block) -> None:
        for track in list(self._tentative):
            ready = not track.silent_blocks
            if track.may_be_hum:
                ready = hum.has_stopped(track, block)
            sounding = sum(each.silent_blocks < _YIELD_BLOCKS for each in self.sources)
            if track.passed_gate and ready and sounding < MOST_SOURCES:
                track.confirmed, track.may_be_hum = True, False
                self._tentative.remove(track)
                self.sources.append(track)
            elif track.may_be_hum and hum.is_background(track, block):
                self._tentative.remove(track)

    def _prune(self) -> None:
        kept: list[Track] = []
        for track in self.sources + self._tentative:
            hold = _HOLD_BLOCKS if track.confirmed else _TENTATIVE_HOLD_BLOCKS
            if (track.absence_blocks <= hold or track.may_be_hum) and all(
                track.distance(e) > _MERGED for e in kept
            ):
                kept.append(track)
        sources = [track for track in kept if track.confirmed]
        while len(sources) > MOST_SOURCES:
            sources.remove(max(sources, key=lambda track: track.silent_blocks))
        self.sources, self._tentative = sources, [track for track in kept if not track.confirmed]
