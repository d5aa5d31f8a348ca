"""Start, follow and end the tracks of up to three sources.

A track is tentative at first, and counts as a source once it has been confirmed.
"""

import numpy as np

from edge.frontend.noise_floor import MEMORY_BLOCKS, NoiseFloor
from edge.frontend.settings import BLOCK_FRAMES, FrontEndSettings
from edge.frontend.sums import ones, total
from edge.localize import hum
from edge.localize.association import Association
from edge.localize.beam import Beam
from edge.localize.block import Block
from edge.localize.confirmation import Confirmation
from edge.localize.gain_steps import GainSteps
from edge.localize.glitches import Glitches
from edge.localize.initiation import MOST_TENTATIVE, Initiation
from edge.localize.slow_rise import SlowRise
from edge.localize.track import PAUSE_BLOCKS, Track
from edge.localize.unlocated import Unlocated
from edge.localize.weights import QUIET_BINS, Onsets, salience
from firmware_config.geometry import Geometry

MOST_SOURCES = 3  # More would each cost a beam and a run of the network.
_HOLD_BLOCKS = 19  # 1.2 s, which bridges the pauses in speech.
_BUSY_BINS, _BUSY_PATIENCE = 2.0, 0.75  # Amid other new sound, a source is waited for longer.
_FAINT_BINS = 30.0  # More find a soft sound sooner, and blur the search with echo.
_TENTATIVE_HOLD_BLOCKS = 2  # Longer gathers more evidence, and steers more beams.
_YIELD_BLOCKS = 4  # A source silent for this long gives its place to a fourth.
_YIELD_POWER = 3.0  # So does one whose onsets are so many times weaker. Lower swaps more often.
_STEADY_WORTH = 1e-4  # Of its power, so that the faintest steady source is the first to yield.
_MERGED = 0.3  # In radians, as the array sees them. Lower tells closer sources apart, and echoes.


class Tracker:
    sources: list[Track]
    _tentative: list[Track]
    _fits: dict[Track, np.ndarray]

    def __init__(self, geometry: Geometry, settings: FrontEndSettings, source_rate_hz: int) -> None:
        self._bins, self._settings, self._source_rate_hz = settings.bins, settings, source_rate_hz
        self._geometry = geometry
        self.reset()

    @property
    def idle_blocks(self) -> float:
        """If no new sound comes, so many more blocks will neither start nor end a source."""
        if not self._resting or self._tentative or self._slow_rise.is_searching:
            return 0
        return min((_HOLD_BLOCKS - each.absence_blocks for each in self.sources), default=np.inf)

    def use(self, geometry: Geometry) -> None:
        """Go on with other microphones. A source ends only if they could prove it elsewhere."""
        self._floor.widen(self.beam.microphones / len(geometry.positions_m))
        unlocated = self._unlocated.track
        self._build(geometry)
        self._tentative, self._unlocated.track = [], unlocated
        self._keep([track for track in self.sources if track.found_with_rank >= geometry.rank])
        for track in self.sources:
            track.use(geometry)

    def absorb(self, track: Track) -> None:
        """End a source, and take what is steady in its sound as background from now on."""
        self._keep([each for each in self.sources if each is not track])
        self._slow_rise.absorb(self._background)
        for other in self.sources:
            if track in self._fits and other in self._fits:
                # Or the other would go on hearing this sound, and wander off to it.
                absorbed = (self._fits[track] - self._fits[other]).sum(axis=0) > 0
                rise = np.maximum(self._background.floor / other.before.floor * absorbed, 1)
                other.before = other.before.scaled(rise)

    def reset(self) -> None:
        self.sources = []
        self._build(self._geometry)
        self._floor, self._onsets = (
            NoiseFloor(self._bins, self.beam.microphones),
            Onsets(self._bins),
        )
        self._glitches, self._slow_rise = Glitches(self.beam), SlowRise(self.beam)
        self.interrupt()

    def interrupt(self) -> None:
        """Drop every track and count frames from 0 again, but keep the noise floor."""
        for track in self.sources:
            self._slow_rise.recall(track.before)
        self._keep([])
        self._tentative = []
        self._end_frame = 0
        self._gain_steps.forget()
        self.confirmation.reset()
        self._rest()

    def update(self, block: Block) -> None:
        """Bring `sources` up to the end of one more block."""
        self._end_frame += BLOCK_FRAMES
        block.beam, block.end_frame = self.beam, self._end_frame
        self._glitches.mute(block)
        self._background = self._floor.update(block.power)
        block.background = self._slow_rise.background(self._background)
        tracks = self.sources + self._tentative
        for track in tracks:
            track.predict()
        salient, bins_above = self._salience(block, tracks)
        if block.background.cold or self._slow_rise.is_searching:
            self._gain_steps.forget()
        else:
            if bins_above[0] < QUIET_BINS:
                self._gain_steps.rest(block)
            elif gain := self._gain_steps.gain(block):
                self._scale(block, tracks, gain)
                salient, bins_above = self._salience(block, tracks)
            if not self.sources or any(track.is_steady for track in self.sources):
                self._floor.adapt(bins_above[0])
        if max(bins_above) < QUIET_BINS:
            self._rest()
        else:
            self._listen(block, tracks, salient, bins_above[0])
        if self.sources or self._tentative:
            if not self._gain_steps.is_suspected:
                self._confirm(block)
            self._prune(block)

    def _build(self, geometry: Geometry) -> None:
        self._geometry = geometry
        self.beam = beam = Beam(geometry, self._settings, self._source_rate_hz)
        self.confirmation = Confirmation(geometry, beam, self._settings)
        self.association = Association(geometry, beam)
        self._initiation = Initiation(geometry, beam)
        self._unlocated, self._gain_steps = Unlocated(geometry, beam), GainSteps(beam)

    def _salience(self, block: Block, tracks: list[Track]) -> tuple[np.ndarray, list[float]]:
        """Against the block's background and then each track's own, with the sum of each."""
        now = block.background
        ceilings = np.array([now.ceiling, *(track.background(now).ceiling for track in tracks)])
        salient = salience(block.power, ceilings[:, None], self.beam.audible)
        return salient, salient.reshape(len(salient), -1).dot(ones(block.power.size)).tolist()

    def _scale(self, block: Block, tracks: list[Track], gain: float) -> None:
        self._floor.scale(gain)
        self._slow_rise.scale(gain)
        self._background = block.background = block.background.scaled(gain)
        for track in tracks:
            track.before = track.before.scaled(gain)

    def _rest(self) -> None:
        self._resting, self._fits = True, {}
        self._onsets.forget()
        self._initiation.rest()
        self._unlocated.rest()
        self.confirmation.rest()

    def _listen(self, block: Block, tracks: list[Track], salient: np.ndarray, bins: float) -> None:
        self._resting, slow_rise = False, self._slow_rise.is_searching
        block.onset, block.echo = self._onsets.weigh(block.power), self._onsets.echo
        block.fresh = block.onset * salient[0]
        # A faint sound on its own has no echo to speak of, and needs all its bins.
        is_faint = not self.sources and bins < _FAINT_BINS
        sought = salient[0] if is_faint or slow_rise else block.fresh
        sought_bins = total(sought)
        if sought_bins > _BUSY_BINS:
            for track in self.sources:
                track.absence_blocks -= _BUSY_PATIENCE
        own = salient[1:]
        if self._unlocated.track:
            own = np.delete(own, tracks.index(self._unlocated.track), axis=0)
            tracks = [each for each in tracks if each is not self._unlocated.track]
        fits = self._fits = self.association.follow(block, tracks, own) if tracks else {}
        if sought_bins < QUIET_BINS:
            self._initiation.rest()
        elif newcomer := self._initiation.find(block, sought, fits):
            fits[newcomer] = self.association.admit(block, newcomer, salient[0], [*fits.values()])
            by_power = sorted(self._tentative, key=lambda each: -each.new_power)
            self._tentative = [*by_power[: MOST_TENTATIVE - 1], newcomer]
        self.confirmation.review(block, salient[0], fits, slow_rise)
        for track in self._tentative:
            if track.may_be_hum:
                hum.clear_if_changed(track, block, salient[0])
        unplaced = self._unlocated.listen(block, self._background, salient[0], fits)
        if unplaced and self._admit(unplaced):
            self._unlocated.track = unplaced

    def _confirm(self, block: Block) -> None:
        for track in list(self._tentative):
            ready = hum.has_stopped(track, block) if track.may_be_hum else not track.silent_blocks
            is_placed = ready and track.has_passed and self._admit(track)
            if is_placed or hum.is_background(track, block):
                self._tentative.remove(track)

    def _admit(self, track: Track) -> bool:
        """Make it a source, if there is a place or another has less claim to one."""
        if self._unlocated.hand_over(track):
            return True
        if any(self._are_one(track, source) for source in self.sources):
            return False
        if len(self.sources) == MOST_SOURCES:
            weakest = min(self.sources, key=_claim)
            if _claim(weakest) * _YIELD_POWER > track.new_power:
                return False
            self.absorb(weakest)
        track.confirmed, track.may_be_hum = True, False
        self.sources = [*self.sources, track]
        return True

    def _prune(self, block: Block) -> None:
        kept: list[Track] = []
        is_pause = all(track.silent_blocks for track in self.sources) and not block.background.cold
        for track in self.sources + self._tentative:
            hold = _HOLD_BLOCKS if track.confirmed else _TENTATIVE_HOLD_BLOCKS
            is_open = track.absence_blocks <= hold or track.may_be_hum
            if is_open and not any(self._are_one(track, each) for each in kept):
                kept.append(track)
                if is_pause and track.silent_blocks == track.absence_blocks == PAUSE_BLOCKS:
                    track.learn_background(block)
            elif not is_open and track.confirmed and track.age_blocks > 2 * MEMORY_BLOCKS:
                self._slow_rise.recall(track.before)
        self._keep([track for track in kept if track.confirmed])
        self._tentative = [track for track in kept if not track.confirmed]

    def _are_one(self, first: Track, second: Track) -> bool:
        return first.is_located == second.is_located and first.distance(second) <= _MERGED

    def _keep(self, sources: list[Track]) -> None:
        self.sources = sources
        if self._unlocated.track not in sources:
            self._unlocated.track = None


def _claim(source: Track) -> float:
    """To its place among the three."""
    if source.silent_blocks >= _YIELD_BLOCKS:
        return -source.silent_blocks
    return source.new_power + _STEADY_WORTH * source.loudest_power
