"""Give each bin to the track whose direction fits it best, and filter each track's audio out."""

from collections import deque
from collections.abc import Sequence
from math import ceil

import numpy as np

from edge.frontend.dft import OFFSET_BINS
from edge.frontend.settings import BLOCK_FRAMES, FrontEndSettings
from edge.frontend.stft import Spectra
from edge.localize.block import Block
from edge.localize.track import Track
from edge.separate.mvdr import Mvdr
from edge.separate.overlap_add import OverlapAdd
from edge.separate.whitening import Whitening
from firmware_config.geometry import Geometry

LEAD_S = 1.0  # A track's audio starts this long before its onset,
_HISTORY_S = 3.0  # unless it took so long to confirm that this much does not reach back to there.
_ECHO_FIT = 0.4  # A bin that fits no track better is echo or noise. More is drier, and thinner.
_PERFECT_FIT = 1.02  # Nearer to 1 trusts small differences between good fits more.
_LEAST_GAIN = 0.3  # Of the post-filter. Less separates better, and sounds less natural.
_TINY = 1e-20


class Separator:
    """Causal: all tracks' audio ends `fft_samples - hop_samples` before the block does."""

    def __init__(self, geometry: Geometry, settings: FrontEndSettings) -> None:
        self._settings, self._lead_frames = settings, ceil(LEAD_S / settings.hop_s) + 1
        self._history: deque[Spectra] = deque(
            maxlen=ceil(_HISTORY_S / settings.hop_s / BLOCK_FRAMES)
        )
        self._synthesis: dict[Track, OverlapAdd] = {}
        self.use(geometry)

    def use(self, geometry: Geometry) -> None:
        """Go on with other microphones. Each track's audio goes on without a gap."""
        self._whitening = Whitening(geometry, self._settings)
        self._has_directions = geometry.rank > 0
        self._history.clear()
        self._filters: dict[Track, Mvdr] = {}

    def reset(self) -> None:
        self._history.clear()
        self._filters, self._synthesis = {}, {}

    def update(self, block: Block, tracks: Sequence[Track]) -> dict[Track, np.ndarray]:
        """Each track's next float32 samples, at the model's rate and with full scale at 1.

        That is a block of them, but a new track's reach back to `LEAD_S` before its onset.
        """
        self._history.append(block.spectra)
        self._synthesis = {
            each: self._synthesis[each] for each in tracks if each in self._synthesis
        }
        self._filters = {
            track: self._filters.get(track) or Mvdr(self._whitening, track.direction)
            for track in tracks
            if self._has_directions and track.is_located
        }
        for track, mvdr in self._filters.items():
            mvdr.aim(track.direction)
        audio = self._separate(block.spectra, list(self._synthesis)) if self._synthesis else {}
        for track in tracks:
            if track not in audio:
                audio[track] = self._begin(track, block.end_frame - track.onset_frame)
        return audio

    def _begin(self, track: Track, sounding_frames: int) -> np.ndarray:
        """What came before the onset teaches the filter what to cancel."""
        self._synthesis[track] = OverlapAdd(self._settings)
        blocks = list(self._history)[-ceil((sounding_frames + self._lead_frames) / BLOCK_FRAMES) :]
        past = Spectra(*map(np.concatenate, zip(*blocks, strict=True)))
        return self._separate(past, [track], sounding_frames)[track]

    def _separate(
        self, spectra: Spectra, tracks: list[Track], sounding_frames: int = BLOCK_FRAMES
    ) -> dict[Track, np.ndarray]:
        whitened = self._whitening(spectra)
        masks, audio = self._masks(whitened), {}
        for track in tracks:
            if track in masks:
                mask = masks[track]
                mask[:-sounding_frames] = 0
                spectrum = self._filters[track](whitened, mask)
                spectrum *= np.maximum(np.sqrt(mask), _LEAST_GAIN)
            else:  # With no direction, the first channel is all there is to give.
                spectrum = spectra.mantissa[:, 0] * np.ldexp(1.0, spectra.exponent)[:, None]
            spectrum[:, :OFFSET_BINS] = 0  # A DC offset would dwarf a faint sound.
            audio[track] = self._synthesis[track](spectrum)
        return audio

    def _masks(self, whitened: np.ndarray) -> dict[Track, np.ndarray]:
        """Posteriors of an angular Gaussian mixture, with a class for each track and for echo."""
        power = np.add.reduce(np.square(np.abs(whitened)), axis=1) + _TINY
        odds = {}
        for track, mvdr in self._filters.items():
            misfit = _PERFECT_FIT - mvdr.matched_power(whitened) / power
            odds[track] = np.square(np.square((_PERFECT_FIT - _ECHO_FIT) / misfit))
        total = sum(odds.values(), np.float32(1))
        return {track: each / total for track, each in odds.items()}
