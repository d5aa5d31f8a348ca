"""Start, follow and end the tracks of up to three sources.

A track is tentative at first, and counts as a source once it has been confirmed.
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
from edge.localize.gain_steps import GainSteps
from edge.localize.glitches import Glitches
from edge.localize.initiation import MOST_TENTATIVE, Initiation
from edge.localize.slow_rise import SlowRise
from edge.localize.track import PAUSE_BLOCKS, Track
from edge.localize.unlocated import Unlocated
from edge.localize.weights import QUIET_BINS, Onsets, salience, stands_out
from firmware_config.geometry import Geometry

MOST_SOURCES = 3
_HOLD_BLOCKS = 19  # 1.2 s, which bridges the pauses in speech.
_BUSY_BINS, _BUSY_PATIENCE = 2.0, 0.75  # Amid other new sound, a source is waited for longer.
_FAINT_BINS = 30.0  # More find a soft sound sooner, and blur the search with echo.
_TENTATIVE_HOLD_BLOCKS = 2  # Longer gathers more evidence, and steers more beams.
_YIELD_BLOCKS = 4  # A source silent for this long gives its place to a fourth.
_YIELD_POWER = 3.0  # So does one whose onsets are so many times weaker. Lower swaps more often.
_STEADY_WORTH = 1e-4  # Of its power, so that the faintest steady source is the first to yield.
_MERGED = 0.3  # In radians, as the array sees them. Lower tells closer sources apart, and echoes.
_LOCATED_LATE_BLOCKS = 16  # A direction found this soon is that of the sound which had none.


class Tracker:
    sources: list[Track]
    _tentative: list[Track]
    _no_direction: Track | None  # The one source, if any, that could not be located.
    _fits: dict[Track, np.ndarray]

    def __init__(self, geometry: Geometry, settings: FrontEndSettings, source_rate_hz: int) -> None:
        self._bins, self._settings, self._source_rate_hz = settings.bins, settings, source_rate_hz
        self._build(geometry)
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
        self._build(geometry)
        self._tentative = []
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
        self._floor, self._onsets = NoiseFloor(self._bins), Onsets(self._bins)
        self._glitches, self._slow_rise = Glitches(self.beam), SlowRise(self.beam)
        self.interrupt()

    def interrupt(self) -> None:
        """Drop every track and count frames from 0 again, but keep the noise floor."""
        self.sources, self._tentative, self._no_direction = [], [], None
        self._end_frame, self._gain_steps.quiet = 0, None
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
        if not (block.background.cold or self._slow_rise.is_searching):
            if bins_above[0] < QUIET_BINS:
                self._gain_steps.quiet = block
            elif gain := self._gain_steps.gain(block):
                self._scale(block, tracks, gain)
                salient, bins_above = self._salience(block, tracks)
            if not self.sources or any(track.is_steady for track in self.sources):
                self._floor.adapt(bins_above[0])
        if max(bins_above) < QUIET_BINS:
            self._rest()
        else:
            self._listen(block, dict(zip(tracks, salient[1:], strict=True)), salient)
        if self.sources or self._tentative:
            self._confirm(block)
            self._prune(block)

    def _build(self, geometry: Geometry) -> None:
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

    def _listen(self, block: Block, own: dict[Track, np.ndarray], salient: np.ndarray) -> None:
        self._resting, slow_rise = False, self._slow_rise.is_searching
        block.onset, block.echo = self._onsets.weigh(block.power), self._onsets.echo
        block.fresh = block.onset * salient[0]
        # A faint sound on its own has no echo to speak of, and needs all its bins.
        is_faint = not self.sources and total(salient[0]) < _FAINT_BINS
        sought = salient[0] if is_faint or slow_rise else block.fresh
        sought_bins = total(sought)
        if sought_bins > _BUSY_BINS:
            for track in self.sources:
                track.absence_blocks -= _BUSY_PATIENCE
        unlocated_own = own.pop(self._no_direction) if self._no_direction else salient[0]
        located = np.array(list(own.values())) if self._no_direction else salient[1:]
        fits = self._fits = self.association.follow(block, list(own), located) if own else {}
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
        self._listen_without_direction(block, salient[0], unlocated_own)

    def _listen_without_direction(self, block: Block, salient: np.ndarray, own: np.ndarray) -> None:
        track, held = self._no_direction, None
        if power := sum(each.power for each in self._fits if self._explains(each, block, salient)):
            self._unlocated.rest(power)
        else:
            background = track.before if track else self._background
            held = self._unlocated.held(block, background, is_alone=self.sources in ([], [track]))
        if held is not None:
            track = track or self._unlocated.start(block)
            track.spectrum = held[None]
        elif not (track and track.is_sustained(block)):
            return
        track.hear(block, own if track.confirmed and not power else own * (track.spectrum > 0))
        if not track.confirmed:
            track.new_power = track.power
            self._no_direction = track if self._admit(track) else None

    def _explains(self, track: Track, block: Block, salient: np.ndarray) -> bool:
        """Whether it is a source, and what stands out in this block is its sound."""
        if track.silent_blocks or not track.has_passed:
            return False
        if not track.is_steady:
            return True
        return stands_out(float(np.vdot(salient, self._fits[track])), total(salient))

    def _confirm(self, block: Block) -> None:
        for track in list(self._tentative):
            ready = hum.has_stopped(track, block) if track.may_be_hum else not track.silent_blocks
            passed = track.has_passed and ready
            if (
                passed
                and self._no_direction
                and self._no_direction.age_blocks < _LOCATED_LATE_BLOCKS
            ):
                track.confirmed, track.may_be_hum = True, False
                self._no_direction.go_on_as(track)
                self._no_direction = None
            elif not (passed and self._admit(track)) and not hum.is_background(track, block):
                continue
            self._tentative.remove(track)

    def _admit(self, track: Track) -> bool:
        """Make it a source, if there is a place or another has less claim to one."""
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
                if is_pause and track.silent_blocks == PAUSE_BLOCKS and track.confirmed:
                    track.learn_background(block)
        self._keep([track for track in kept if track.confirmed])
        self._tentative = [track for track in kept if not track.confirmed]

    def _are_one(self, first: Track, second: Track) -> bool:
        return first.is_located == second.is_located and first.distance(second) <= _MERGED

    def _keep(self, sources: list[Track]) -> None:
        self.sources = sources
        if self._no_direction not in sources:
            self._no_direction = None


def _claim(source: Track) -> float:
    """To its place among the three."""
    if source.silent_blocks >= _YIELD_BLOCKS:
        return -source.silent_blocks
    return source.new_power + _STEADY_WORTH * source.loudest_power
