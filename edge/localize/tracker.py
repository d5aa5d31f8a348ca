"""Start, follow and end the tracks of up to three sources.

A peak in the search starts a tentative track, which counts once the gate has confirmed it.
"""

import math

import numpy as np

from edge.frontend.settings import FrontEndSettings
from edge.localize.beam import Beam
from edge.localize.block import BLOCK_FRAMES, Block
from edge.localize.floor import Background, NoiseFloor
from edge.localize.gate import Gate
from edge.localize.geometry import Geometry
from edge.localize.record import weightings
from edge.localize.search import Search
from edge.localize.track import Track
from edge.localize.weights import Onsets, salience, stands_out

MOST_SOURCES = 3
_MOST_TENTATIVE = 2
_HOLD_BLOCKS = 16  # 1 s, which bridges the pauses in speech.
_BUSY_BINS, _BUSY_PATIENCE = 2.0, 0.75  # Amid other new sound, a source is waited for longer.
_TENTATIVE_HOLD_BLOCKS = 2
_YIELD_BLOCKS = 4  # A source silent for this long gives its place to a fourth.
_QUIET_BINS = 1.5
_ONE_MICROPHONE_BINS = 4.0
_CLAIM_FROM_FIT, _CLAIM_SLOPE = 0.3, 3.0
_APART, _MERGED = 0.4, 0.3  # In radians, as the array sees them.
_STEADY_WEIGHT = 0.005  # Lets a held tone, which has no onsets, still be followed.
_KEEP_PEAK = 0.7


class Tracker:
    def __init__(self, geometry: Geometry, settings: FrontEndSettings, source_rate_hz: int) -> None:
        self._geometry, self._bins = geometry, settings.bins
        self.beam = Beam(geometry, settings, source_rate_hz)
        self.gate = Gate(geometry)
        self._search = Search(geometry, self.beam) if geometry.rank else None
        self._sharpness = self.beam.radians_per_s / self.beam.radians_per_s[-1]
        self.reset()

    def reset(self) -> None:
        self._floor, self._onsets = NoiseFloor(self._bins), Onsets(self._bins)
        self.interrupt()

    def interrupt(self) -> None:
        """Drop every track and count frames from 0 again, but keep the floor."""
        self.sources: list[Track] = []
        self._tentative: list[Track] = []
        self._end_frame = 0
        self._peak_power = 0.0
        self._rest()

    def update(self, block: Block) -> None:
        """Bring `sources` up to the end of one more block."""
        self._end_frame += BLOCK_FRAMES
        now = block.background = self._floor.update(block.power)
        tracks = self.sources + self._tentative
        for track in tracks:
            track.predict()
        ceilings = np.array([now.ceiling, *(track.background(now).ceiling for track in tracks)])
        salient = salience(block.power, ceilings[:, None], self.beam.band)
        bins_above = np.add.reduce(salient, axis=(1, 2)).tolist()
        if not self.sources or any(track.background(now) is now for track in self.sources):
            self._floor.adapt(bins_above[0])
        if max(bins_above) < _QUIET_BINS:
            self._rest()
        else:
            self._listen(block, tracks, salient)
        if self.sources or self._tentative:
            self._prune()

    def _rest(self) -> None:
        self._onsets.forget()
        self._peak_power *= _KEEP_PEAK
        if self._search:
            self._search.forget()

    def _listen(self, block: Block, tracks: list[Track], salient: np.ndarray) -> None:
        onset = self._onsets.weigh(block.power)
        unclaimed = onset * salient[0]
        if self.sources and unclaimed.sum() > _BUSY_BINS:
            for track in self.sources:
                track.absence_blocks -= _BUSY_PATIENCE
        fits = self._follow(block, tracks, salient[1:], onset) if tracks else []
        if fits:
            claimed = np.maximum.reduce(fits) if len(fits) > 1 else fits[0]
            left = (_CLAIM_FROM_FIT + 1 / _CLAIM_SLOPE - claimed) * _CLAIM_SLOPE
            unclaimed *= np.minimum(np.maximum(left, 0), 1)
        if newcomer := self._find(block, tracks, unclaimed):
            steered = self.beam.steer(block.phasors, newcomer.direction[None])
            fit = self.beam.fit(steered.coherence[0])
            newcomer.correct(steered, 0, fit, unclaimed)
            self._mark_heard(newcomer, block, salient[0] * (fit >= _best(fits) if fits else 1))
            block.coherences[newcomer] = steered.coherence[0]
            if self._floor.cold:
                # The part of the power that does not come from this direction is the background.
                rest = (block.power * np.square(1 - fit.clip(0))).mean(axis=0)
                newcomer.before = Background(rest / 4, rest * 1.5)
            self._tentative.append(newcomer)
            tracks, fits = [*tracks, newcomer], [*fits, fit]
        power = float(block.power.ravel().dot(salient[0].ravel())) + 1e-12
        if self._tentative:
            self._judge(block, tracks, fits, weightings(salient[0], onset, block.power), power)
        self._peak_power = max(power, self._peak_power * _KEEP_PEAK)

    def _follow(
        self, block: Block, tracks: list[Track], salient: np.ndarray, onset: np.ndarray
    ) -> list[np.ndarray]:
        """Correct each track that is sounding, from the bins that fit it best. Returns the fits."""
        steered = self.beam.steer(block.phasors, np.array([each.direction for each in tracks]))
        fits = list(self.beam.fit(steered.coherence))
        presence = (onset + 1) * 0.5
        for index, track in enumerate(tracks):
            block.coherences[track] = steered.coherence[index]
            own, lead = salient[index], fits[index]
            rivals = [
                fit for each, fit in zip(self.sources, fits, strict=False) if each is not track
            ]
            if rivals:
                rival_fit = _best(rivals)
                own, lead = own * (np.maximum(lead, 0) >= rival_fit), lead - rival_fit
            weight = (own * presence).ravel()
            if stands_out(float(weight.dot(lead.ravel())), float(weight.sum())):
                self._mark_heard(track, block, own)
                track.correct(steered, index, fits[index], own * (onset + _STEADY_WEIGHT))
        return fits

    def _mark_heard(self, track: Track, block: Block, own: np.ndarray) -> None:
        track.silent_blocks, track.absence_blocks, track.offset_frame = 0, 0, self._end_frame
        track.loudest_power = max(track.loudest_power, float(own.ravel().dot(block.power.ravel())))

    def _find(self, block: Block, tracks: list[Track], unclaimed: np.ndarray) -> Track | None:
        start, total = self._end_frame - BLOCK_FRAMES, float(unclaimed.sum())
        if self._search is None:
            if tracks or self._floor.cold or total < _ONE_MICROPHONE_BINS:
                return None
            return Track(self._geometry, self.beam, self._geometry.side, block.background, start)
        if total < _QUIET_BINS or len(self._tentative) == _MOST_TENTATIVE:
            self._search.forget()
            return None
        candidate = self._search.scan(block.phasors, unclaimed)
        if candidate is None:
            return None
        onset = start - candidate.blocks_ago * BLOCK_FRAMES
        track = Track(self._geometry, self.beam, candidate.direction, block.background, onset)
        track.settle(block.phasors, unclaimed)
        # Hum that is on all channels from the start is electrical, and comes from nowhere.
        electrical = self._floor.cold and candidate.undelayed
        if electrical or any(track.distance(other) < _APART for other in tracks):
            return None
        self._search.forget()
        return track

    def _judge(
        self,
        block: Block,
        tracks: list[Track],
        fits: list[np.ndarray],
        counts: np.ndarray,
        power: float,
    ) -> None:
        of_scene = [
            float(self._floor.cold),
            math.log10(power / (power + self._peak_power) + 1e-3),
            min(4.0, math.log10(1 + power / float(block.background.floor.dot(self.beam.band)))),
        ]
        for track, fit in zip(tracks, fits, strict=True):
            if track.confirmed or track.silent_blocks:
                continue
            rivals = [other for other in fits if other is not fit]
            track.record.add(counts, fit, _best(rivals or [fit * 0]), self._sharpness)
            others = [other for other in tracks if other is not track]
            if self._has_room() and (not self._search or self.gate.passes(track, others, of_scene)):
                track.confirmed = True
                self._tentative.remove(track)
                self.sources.append(track)

    def _has_room(self) -> bool:
        return sum(each.silent_blocks < _YIELD_BLOCKS for each in self.sources) < MOST_SOURCES

    def _prune(self) -> None:
        kept: list[Track] = []
        for track in self.sources + self._tentative:
            hold = _HOLD_BLOCKS if track.confirmed else _TENTATIVE_HOLD_BLOCKS
            if track.absence_blocks <= hold and all(track.distance(e) > _MERGED for e in kept):
                kept.append(track)
        sources = [track for track in kept if track.confirmed]
        while len(sources) > MOST_SOURCES:
            sources.remove(max(sources, key=lambda track: track.silent_blocks))
        self.sources, self._tentative = sources, [track for track in kept if not track.confirmed]


def _best(fits: list[np.ndarray]) -> np.ndarray:
    """Each bin's best fit, or 0 if none is better than chance."""
    best = np.maximum(fits[0], 0)
    for fit in fits[1:]:
        np.maximum(best, fit, out=best)
    return best
