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
_KEPT_S = 1.0  # Of each track's audio, which holds the tagger's window.
_ECHO_FIT = 0.4  # A bin that fits no track better is echo or noise. More is drier, and thinner.
_PERFECT_FIT = 1.02  # Nearer to 1 trusts small differences between good fits more.
_LEAST_GAIN = 0.3  # Of the post-filter. Less separates better, and sounds less natural.
_TINY = 1e-20


def odds_against_echo(fit: np.ndarray) -> np.ndarray:
    """`fit` is the share of a bin's whitened power that a source's plane wave explains."""
    return np.square(np.square((_PERFECT_FIT - _ECHO_FIT) / (_PERFECT_FIT - fit)))


def post_filter(mask: np.ndarray) -> np.ndarray:
    return np.maximum(np.sqrt(mask), _LEAST_GAIN)


class _TrackAudio:
    def __init__(self, settings: FrontEndSettings) -> None:
        self._synthesise = OverlapAdd(settings)
        self.pieces: deque[np.ndarray] = deque(maxlen=_blocks_in(_KEPT_S, settings))

    def add(self, spectrum: np.ndarray, pieces: int) -> None:
        samples = self._synthesise(spectrum)
        self.pieces.extend(np.array_split(samples, pieces) if pieces > 1 else [samples])


class Separator:
    """Causal: all tracks' audio ends `fft_samples - hop_samples` before the block does.

    Blocks wait until their audio is asked for, or the tracks change. Together they cost far less,
    and the silence at a track's end is often never asked for.
    """

    _filters: dict[Track, Mvdr]

    def __init__(self, geometry: Geometry, settings: FrontEndSettings) -> None:
        self._settings, self._lead_frames = settings, ceil(LEAD_S / settings.hop_s) + 1
        self._history: deque[Spectra] = deque(maxlen=_blocks_in(_HISTORY_S, settings))
        self._most_waiting = _blocks_in(_KEPT_S, settings)
        self.reset()
        self.use(geometry)

    def use(self, geometry: Geometry) -> None:
        """Go on with other microphones. Each track's audio goes on without a gap."""
        self._catch_up()
        self._whitening = Whitening(geometry, self._settings)
        self._has_directions = geometry.rank > 0
        self._history.clear()
        self._filters = {}

    def reset(self) -> None:
        self._history.clear()
        self._filters = {}
        self._audio: dict[Track, _TrackAudio] = {}
        self._waiting = 0  # So many of the history's last blocks are not separated yet.

    def update(self, block: Block, tracks: Sequence[Track]) -> None:
        self._audio = {each: self._audio[each] for each in tracks if each in self._audio}
        located = [each for each in tracks if self._has_directions and each.is_located]
        if (
            self._waiting == self._most_waiting
            or located != list(self._filters)
            or any(mvdr.has_turned(track.direction) for track, mvdr in self._filters.items())
        ):
            self._catch_up()
            self._aim_at(located)
        self._history.append(block.spectra)
        self._waiting += 1
        for track in tracks:
            if track not in self._audio:
                self._catch_up()
                self._begin(track, block.end_frame - track.onset_frame)

    def audio(self, track: Track) -> Sequence[np.ndarray]:
        """Its last second of float32 samples, at the model's rate and with full scale at 1.

        There is a piece for each block, but a track's first reaches back to `LEAD_S` before its
        onset.
        """
        self._catch_up()
        return self._audio[track].pieces

    def _aim_at(self, tracks: list[Track]) -> None:
        self._filters = {
            track: self._filters.get(track) or Mvdr(self._whitening, track.direction)
            for track in tracks
        }
        for track, mvdr in self._filters.items():
            mvdr.aim(track.direction)

    def _catch_up(self) -> None:
        blocks, self._waiting = self._waiting, 0
        if blocks and self._audio:
            self._separate(blocks, list(self._audio), BLOCK_FRAMES, blocks * BLOCK_FRAMES)

    def _begin(self, track: Track, sounding_frames: int) -> None:
        """What came before the onset teaches the filter what to cancel."""
        self._audio[track] = _TrackAudio(self._settings)
        blocks = min(ceil((sounding_frames + self._lead_frames) / BLOCK_FRAMES), len(self._history))
        self._separate(blocks, [track], blocks * BLOCK_FRAMES, sounding_frames)

    def _separate(
        self, blocks: int, tracks: list[Track], piece_frames: int, sounding_frames: int
    ) -> None:
        """The history's last `blocks`. A filter learns from one piece at a time."""
        spectra = self._history[-1]
        if blocks > 1:
            latest = list(self._history)[-blocks:]
            spectra = Spectra(*map(np.concatenate, zip(*latest, strict=True)))
        whitened = self._whitening(spectra)
        masks = self._masks(whitened)
        pieces = [slice(at, at + piece_frames) for at in range(0, len(whitened), piece_frames)]
        for track in tracks:
            if track in masks:
                mask, mvdr = masks[track], self._filters[track]
                mask[:-sounding_frames] = 0
                spectrum = np.concatenate([mvdr(whitened[each], mask[each]) for each in pieces])
                spectrum *= post_filter(mask)
            else:  # With no direction, the first channel is all there is to give.
                spectrum = spectra.mantissa[:, 0] * np.ldexp(1.0, spectra.exponent)[:, None]
            spectrum[:, :OFFSET_BINS] = 0  # A DC offset would dwarf a faint sound.
            self._audio[track].add(spectrum, len(pieces))

    def _masks(self, whitened: np.ndarray) -> dict[Track, np.ndarray]:
        """Posteriors of an angular Gaussian mixture, with a class for each track and for echo."""
        power = np.add.reduce(np.square(np.abs(whitened)), axis=1) + _TINY
        odds = {
            track: odds_against_echo(mvdr.matched_power(whitened) / power)
            for track, mvdr in self._filters.items()
        }
        total = sum(odds.values(), np.float32(1))
        return {track: each / total for track, each in odds.items()}


def _blocks_in(duration_s: float, settings: FrontEndSettings) -> int:
    return ceil(duration_s / settings.hop_s / BLOCK_FRAMES)
