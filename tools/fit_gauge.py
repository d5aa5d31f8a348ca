"""Fit the gauge that corrects tracks, on scenes from tools/tuning_scenes.py.

The tracker runs with the present gauge, and a sample of the bins that each true track was given
is kept. tools/gauge_replay.py then follows those tracks again, and lowers their last error.
"""

from collections import defaultdict
from multiprocessing import Pool
from pathlib import Path

import numpy as np

from edge.commands.command_line import run_command
from edge.frontend.gcc import PHASOR_BITS
from edge.localize.refinement import WEIGHTS_PATH, Refinement, Sighting
from edge.localize.track import Step, Track
from tools.gauge_replay import MICROPHONES, Bins, Event, fit
from tools.scene_files import scene_paths
from tools.scene_tracking import TrackedScene

_SAME_SOURCE = 0.5  # In radians, as the array sees them.
_SIGHTINGS = 32
_BINS_KEPT, _MOST_BOOST = 105, 100


class Recorder(Refinement):
    def __init__(self, scene: TrackedScene) -> None:
        super().__init__(scene.geometry, scene.tracker.beam)
        self._rng = np.random.default_rng(0)
        self.bins: dict[Track, list[Bins]] = defaultdict(list)
        self.starts: dict[Track, list[float]] = {}

    def measure(self, track: Track, sighting: Sighting) -> Step:
        self.starts.setdefault(track, track.aim_seen)
        step = super().measure(track, sighting)
        if len(self.bins[track]) < _SIGHTINGS:
            self.bins[track].append(self._sample(sighting))
        return step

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


def record(wav: Path) -> list[Event]:
    """Each still source, as its longest track was given it."""
    scene = TrackedScene(wav)
    geometry, beam = scene.geometry, scene.tracker.beam
    if beam.microphones > MICROPHONES or any(source.get("speed") for source in scene.truth):
        return []
    scene.tracker.follower.gauge = recorder = Recorder(scene)
    sources: dict[Track, int] = {}
    for _ in scene.run():
        for track in scene.tracker.sources:
            distance, number = scene.nearest(track.seen)
            if distance < _SAME_SOURCE:
                sources.setdefault(track, number)
    by_length = sorted(sources, key=lambda track: len(recorder.bins[track]))
    return [
        Event(
            recorder.bins[track],
            np.array(recorder.starts[track]),
            scene.seen(scene.truth[number]),
            geometry.positions_m @ geometry.axes.T,
            beam.chance,
            beam.contrast,
        )
        for number, track in {sources[track]: track for track in by_length}.items()
    ]


def fit_gauge(scenes: list[Path], steps: int = 1300) -> None:
    with Pool() as pool:
        found = pool.map(record, [wav for folder in scenes for wav in scene_paths(folder)])
    hidden, output = fit([event for events in found for event in events], steps)
    np.savez(WEIGHTS_PATH, hidden=hidden, output=output)


if __name__ == "__main__":
    run_command(fit_gauge)
