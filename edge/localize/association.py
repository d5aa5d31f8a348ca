"""Share a block's bins among the tracks, and correct each track that is sounding."""

import numpy as np

from edge.frontend.noise_floor import Background
from edge.frontend.sums import inner, total
from edge.localize.beam import Beam
from edge.localize.block import Block
from edge.localize.refinement import Refinement, Sighting
from edge.localize.track import Steering, Track
from edge.localize.weights import best_fit, stands_out
from firmware_config.geometry import Geometry

_OVERLAP = 0.7  # Neighbouring bins say much the same. Higher hears fainter sounds, and more echo.


class Association:
    """Fits are (frames, bins), and 0 where a bin fits no better than chance."""

    def __init__(self, geometry: Geometry, beam: Beam) -> None:
        self._beam = beam
        self.refinement = Refinement(geometry, beam) if geometry.rank else None

    def follow(
        self, block: Block, tracks: list[Track], salient: np.ndarray
    ) -> dict[Track, np.ndarray]:
        """`salient` is against each track's own background. Returns the fits."""
        steered = self._beam.steer(block.phasors, np.array([each.aim for each in tracks]))
        signed = self._beam.fit(steered.coherence)
        positive = np.maximum(signed, 0)
        # Indexed, since a loop over an array ends in an exception, which is slow.
        fits = {track: positive[index] for index, track in enumerate(tracks)}
        for index, (track, fit) in enumerate(fits.items()):
            coherence = block.coherences[track.number] = steered.coherence[index]
            own, lead = salient[index], signed[index]
            if rivals := [fits[each] for each in tracks if each.confirmed and each is not track]:
                rival_fit = best_fit(rivals)
                own, lead = own * (fit >= rival_fit), lead - rival_fit
            track.beams.append(Steering(block, steered.summed[index], own, fit))
            # In much echo only its onsets may fit, and a steady sound has none.
            if _leads(own, lead) or _leads(own * block.onset, lead):
                phasors, summed = steered.phasors[index], steered.summed[index]
                self._hear(track, Sighting(block, phasors, summed, coherence, fit, own))
            elif track.confirmed and track.has_never_paused and track.is_sustained(block):
                # A room's standing waves can hide where a held tone comes from.
                track.hear(block, own, fit)
        return fits

    def admit(
        self, block: Block, track: Track, salient: np.ndarray, rival_fits: list[np.ndarray]
    ) -> np.ndarray:
        """Give a new track its first block. Returns its fit."""
        rival_fit = best_fit(rival_fits) if rival_fits else None
        if self.refinement:
            coarse = self._sight(block, track, salient, rival_fit)
            track.settle(self.refinement.measure(track, coarse))
        sighting = self._sight(block, track, salient, rival_fit)
        block.coherences[track.number] = sighting.coherence
        track.beams.append(Steering(block, sighting.summed, sighting.own, sighting.fit))
        self._hear(track, sighting)
        if block.background.cold:
            # There was no "before", so the power that does not come from there stands in for it.
            rest = (block.power * np.square(1 - sighting.fit)).mean(axis=0)
            track.before = Background(rest / 4, rest * 1.5, cold=True)
        return sighting.fit

    def _sight(
        self, block: Block, track: Track, salient: np.ndarray, rival_fit: np.ndarray | None
    ) -> Sighting:
        [phasors], [summed], [coherence] = self._beam.steer(block.phasors, track.aim[None])
        fit = np.maximum(self._beam.fit(coherence), 0)
        own = salient if rival_fit is None else salient * (fit >= rival_fit)
        return Sighting(block, phasors, summed, coherence, fit, own)

    def _hear(self, track: Track, sighting: Sighting) -> None:
        block, own = sighting.block, sighting.own
        track.spectrum = track.hear(block, own, sighting.fit)
        if self.refinement and track.needs_step(inner(own, block.onset)):
            track.correct(self.refinement.measure(track, sighting))


def _leads(weight: np.ndarray, lead: np.ndarray) -> bool:
    return stands_out(inner(weight, lead) * _OVERLAP, total(weight) * _OVERLAP)
