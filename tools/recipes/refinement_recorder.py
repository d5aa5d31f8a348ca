"""Record what the DOA refinement was given of each still source, to fit its weights on."""

from collections import defaultdict

import numpy as np

from edge.frontend.gcc import PHASOR_BITS
from edge.localize.refinement import Refinement, Sighting
from edge.localize.track import Step, Track
from tools.recipes.fit_refinement import MICROPHONES, Bins, Event
from tools.recipes.tracked_scene import TrackedScene

_SAME_SOURCE = 0.5  # In radians, as the array sees them.
_SIGHTINGS = 20
_BINS_KEPT, _MOST_BOOST = 90, 100


class Recorder(Refinement):
    def __init__(self, scene: TrackedScene) -> None:
        super().__init__(scene.geometry, scene.tracker.beam)
        self._scene, self._rng = scene, np.random.default_rng(0)
        self._bins: dict[Track, list[Bins]] = defaultdict(list)
        self._starts: dict[Track, tuple[list[float], float, int]] = {}
        # The replay steers at microphones in free air.
        if (
            scene.tracker.beam.microphones <= MICROPHONES
            and not scene.geometry.array.sphere_radius_m
        ):
            scene.tracker.association.refinement = self

    def measure(self, track: Track, sighting: Sighting) -> Step:
        if track not in self._starts:
            self._starts[track] = track.aim_seen, *self._scene.nearest(track.seen)
        step = super().measure(track, sighting)
        if self._starts[track][1] < _SAME_SOURCE and len(self._bins[track]) < _SIGHTINGS:
            self._bins[track].append(self._sample(sighting))
        return step

    def events(self) -> list[Event]:
        """Each still source, as its longest track was given it."""
        scene, beam = self._scene, self._scene.tracker.beam
        confirmed = [each for each, bins in self._bins.items() if each.confirmed and len(bins) > 1]
        by_length = sorted(confirmed, key=lambda track: len(self._bins[track]))
        return [
            Event(
                self._bins[track],
                np.array(self._starts[track][0]),
                scene.seen(scene.sources[number]),
                scene.geometry.positions_m @ scene.geometry.axes.T,
                beam.chance,
                beam.contrast,
            )
            for number, track in {self._starts[each][2]: each for each in by_length}.items()
            if not scene.sources[number].speed_deg_s
        ]

    def _sample(self, sighting: Sighting) -> Bins:
        """Bins that are likely to count are kept more often, and stand for fewer others."""
        onset = sighting.block.onset
        worth = sighting.own * (onset * (onset + 0.3) + 0.02) * (sighting.fit + 0.2)
        chance = np.minimum(1, worth * min(_MOST_BOOST, _BINS_KEPT / (worth.sum() + 1e-9)))
        frames, bins = np.nonzero(self._rng.random(chance.shape) < chance)
        phasors = sighting.block.phasors[frames, :, bins] * 2.0**-PHASOR_BITS
        phasors = np.pad(phasors, ((0, 0), (0, MICROPHONES - phasors.shape[1])))
        own, stands_for = sighting.own[frames, bins], 1 / chance[frames, bins]
        return Bins(bins, self.phase[bins], own, stands_for, self.cues[:, frames, bins].T, phasors)
