"""Whether a track's sound is a late copy of another's, by GCC-PHAT between their beams.

A wall close by, a floor and a house front across the street differ only in the delay.
"""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from edge.frontend.gcc import PHASOR_BITS
from edge.frontend.settings import BLOCK_FRAMES, FrontEndSettings
from edge.localize.track import KEPT_BEAMS, Steering, Track
from firmware_config.geometry import Geometry

NO_COPY = [0.0] * 6
_PLAIN_ECHO = 7.0  # Lower overrules the perceptron more, for two like-pitched sources too.
_COMPARED_FRAMES = 2 * BLOCK_FRAMES  # More are surer, and cost more.
_WITHOUT_ONSET = 0.15  # Such a bin's weight. More finds an echo in its source's tail, and blurs.


class Reflections:
    def __init__(self, geometry: Geometry, settings: FrontEndSettings) -> None:
        self._scale = 2.0**-PHASOR_BITS / len(geometry.positions_m)
        self._reach = settings.hop_samples * 5 // 8  # The next frame covers longer delays.
        # A delay shorter than the array is wide comes of the steering itself.
        crossing_s = geometry.aperture_m / geometry.speed_of_sound_m_s
        self._least_delay = min(round(crossing_s * settings.sample_rate_hz) + 2, self._reach - 2)

    def cues(self, track: Track, others: Sequence[Track]) -> list[float]:
        """For delays within a frame and beyond: the peak against chance, and against its most."""
        if not others:
            return NO_COPY
        end_frame, reach = track.offset_frame, self._reach
        late = self._beams([track], end_frame, _COMPARED_FRAMES, _direct)
        early = self._beams(others, end_frame, KEPT_BEAMS * BLOCK_FRAMES, lambda e: e.own * e.fit)
        windows = sliding_window_view(early.conj(), _COMPARED_FRAMES, axis=0)
        spectra = np.einsum("dbf,fb->db", windows, late)
        # Within a frame, two beams leak into each other. That part of their product is real.
        shared = self._beams(others, end_frame, _COMPARED_FRAMES, lambda each: each.own)
        lagging = (late * shared.conj()).imag
        spectra[-1] = 1j * lagging.sum(axis=0)
        correlations = np.fft.irfft(spectra) * (late.shape[1] - 1)
        near = correlations[-1, self._least_delay : reach].max()
        far = max(correlations[:-1, :reach].max(), correlations[:-1, -reach:].max())
        return _strengths(near, lagging) + _strengths(far, late) + self._close_cues(track, others)

    def _close_cues(self, track: Track, others: Sequence[Track]) -> list[float]:
        """A wall close by is in every bin of every onset, and keeps its delay."""
        span = track.offset_frame, KEPT_BEAMS * BLOCK_FRAMES
        late = self._beams([track], *span, lambda each: each.block.fresh * each.block.onset)
        lagging = (late * self._beams(others, *span, lambda _: 1.0).conj()).imag
        correlation = np.fft.irfft(1j * lagging.sum(axis=0)) * (late.shape[1] - 1)
        return _strengths(correlation[self._least_delay :][: self._reach // 4].max(), lagging)

    def _beams(
        self,
        tracks: Sequence[Track],
        end_frame: int,
        frames: int,
        weigh: Callable[[Steering], np.ndarray | float],
    ) -> np.ndarray:
        """The latest (frames, bins) of the tracks' beams, with their phases."""
        beams = np.zeros((frames, len(tracks[0].repeats)), np.complex64)
        for each in (beam for track in tracks for beam in track.beams):
            if (stop := frames + each.block.end_frame - end_frame) > 0:
                beams[stop - BLOCK_FRAMES : stop] += each.summed * weigh(each)
        return beams * self._scale


def is_plain_echo(cues: list[float]) -> bool:
    """So clear a copy is no source, however clean its bins are."""
    _, _, against_chance, *_ = cues
    return against_chance > _PLAIN_ECHO


def _direct(beam: Steering) -> np.ndarray:
    return beam.own * beam.fit * (beam.block.onset + _WITHOUT_ONSET)


def _strengths(peak: float, terms: np.ndarray) -> list[float]:
    heights = np.abs(terms)
    return [float(peak / (np.linalg.norm(heights) + 0.1)), float(peak / (heights.sum() + 0.1))]
