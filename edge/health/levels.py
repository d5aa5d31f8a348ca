"""Find microphones whose level no sound in the room could explain.

No band decides alone, since a room can cancel one tone at one microphone.
"""

import math
from collections.abc import Sequence
from statistics import median_high
from typing import Literal

import numpy as np

from edge.frontend.dft import OFFSET_BINS
from edge.frontend.settings import BLOCK_FRAMES, FrontEndSettings, level_db
from edge.frontend.stft import Spectra
from firmware_config.geometry import Geometry

# A `bump` is a difference in level that says nothing against the microphone, such as a raindrop's.
Finding = Literal["silent", "faint", "weak", "loud", "overdriven", "bump"]

SILENT_DB = -130.0
_AUDIBLE_DB = -96.0  # Below half a 16-bit step, a healthy channel can round to zero.
# From the median, beyond the array's own spread. Less finds milder faults, and more false ones.
_LOUD_DB, _WEAK_DB, _FAINT_DB = 9.0, 18.0, 33.0
_UNEVEN_ABOVE, _UNEVEN_BELOW = 3.0, 0.1  # Ratios of power that earn a closer look.
_NEAREST_SOURCE_M = 0.3  # Nearer would hide faults in the spread; coherence excuses such sources.
_SPHERE_SHADOW_DB = 6.0  # What a rigid sphere can take from its far side.
_LOWEST_HZ, _BANDS = 180.0, 7  # Wind lies below. More bands would each be noisier.
_FIELD_SHARE = 0.75  # More finds a dead axis by more sources, and blames an idle one by chance.
_HISS_SWING = 4.0  # Between blocks. More would take a very faint sound for hiss.
_HISS_TILT = 2.0  # A room's lowest band has far more than this times the power a bin of the rest.


class Levels:
    def __init__(self, geometry: Geometry, settings: FrontEndSettings, top_hz: float) -> None:
        array = geometry.array
        # How far healthy microphones can differ: one may be nearer the source, or in shadow.
        self.spread_db = 20 * math.log10(1 + geometry.aperture_m / _NEAREST_SOURCE_M)
        self.spread_db += _SPHERE_SHADOW_DB if array.sphere_radius_m else 0
        self._w_gain = {"ambix": 1, "fuma": 2, None: None}[array.ambisonics]  # Of power.
        bin_hz = settings.bin_hz
        edges = np.geomspace(max(_LOWEST_HZ / bin_hz, OFFSET_BINS), top_hz / bin_hz, _BANDS + 1)
        edges = np.unique(edges.round().astype(int))
        self._bins, self._band_starts = slice(edges[0], edges[-1]), edges[:-1] - edges[0]
        self._full_scale = 10 ** (-level_db(1, settings) / 10)  # A block's power at 0 dBFS.
        self._frame_share = BLOCK_FRAMES / self._full_scale
        self._without_offset = (np.arange(settings.bins) >= OFFSET_BINS).astype(float)
        self._audible = self._full_scale * 10 ** (_AUDIBLE_DB / 10)
        self._band_bins = np.diff(edges)
        self._audible_by_band = self._audible * self._band_bins / settings.bins
        self._gains_squared = np.square(array.gains or 1.0)

    def glance(self, block: Spectra) -> tuple[list[float], float]:
        """Its last frame's power by microphone, and the greatest as a share of full scale."""
        powers = block.power[-1].dot(self._without_offset).tolist()
        return powers, max(powers) * 4.0 ** block.exponent.item(-1) * self._frame_share

    def are_uneven(self, powers: list[float], trusted: Sequence[int]) -> bool:
        """The test that every block gets, so it is plain Python."""
        ordered = sorted([powers[index] for index in trusted])
        middle = ordered[len(ordered) // 2]
        return ordered[-1] > middle * _UNEVEN_ABOVE or ordered[0] < middle * _UNEVEN_BELOW

    def findings(self, block: Spectra, trusted: Sequence[int]) -> dict[int, Finding]:
        """Sound in a block's inner frames must reach every microphone within the whole block."""
        bands = self._bands(block)
        whole, inner = bands.sum(axis=0), bands[1:-1].sum(axis=0) * 2
        silent = whole.sum(axis=1) < self._full_scale * 10 ** (SILENT_DB / 10)
        peers = [index for index in trusted if not silent[index]]
        peers = peers or np.flatnonzero(~silent).tolist()
        if not peers:
            return {}
        powers = np.array([whole, inner, bands.min(axis=0) * BLOCK_FRAMES])
        whole_db, inner_db, steady_db = 10 * np.log10(powers + self._audible_by_band)
        # Hiss stands out in the top bands, where a room is quietest.
        above = np.sort(inner_db - _middle(whole_db[peers], 0))[:, -2] - self.spread_db
        below = _middle(_middle(inner_db[peers], 0) - whole_db, 1) - self.spread_db
        # A fault is there in every frame, and a raindrop or a tap only in some.
        steady_excess = steady_db - _middle(steady_db[peers], 0)
        stays_above = np.sort(steady_excess)[:, -2] > _LOUD_DB
        stays_below = _middle(steady_excess, 1) < -_LOUD_DB
        audible = median_high(inner[peers].sum(axis=1)) > self._audible
        must_hear = self._must_hear(whole.sum(axis=1))
        found: dict[int, Finding] = {}
        for index in range(len(silent)):
            if above[index] > _LOUD_DB:
                found[index] = "loud" if stays_above[index] else "bump"
            elif index < must_hear and silent[index] and audible:
                found[index] = "silent"
            elif index < must_hear and below[index] > _FAINT_DB:
                found[index] = "faint"
            elif index < must_hear and below[index] > _WEAK_DB and stays_below[index]:
                found[index] = "weak"
        return found

    def is_hiss(self, blocks: Sequence[Spectra]) -> bool:
        """A converter's own hiss is steady and white. Even a quiet room has more bass."""
        by_block = np.sum([self._bands(each) for each in blocks], axis=(1, 2))
        bands, powers = by_block.sum(axis=0), by_block.sum(axis=1)
        if powers.max() > _HISS_SWING * powers.min():
            return False
        rest = bands[1:].sum() / self._band_bins[1:].sum()
        return bool(bands[0] / self._band_bins[0] <= _HISS_TILT * rest)

    def dbfs(self, blocks: Sequence[Spectra]) -> list[float]:
        """Each microphone's level at the card, without any DC offset."""
        power = sum(
            np.ldexp(1.0, 2 * each.exponent) @ each.power[..., OFFSET_BINS:].sum(axis=2)
            for each in blocks
        )
        share = power / (len(blocks) * self._full_scale * self._gains_squared)
        return (10 * np.log10(np.maximum(share, 10 ** (SILENT_DB / 10)))).round(1).tolist()

    def _must_hear(self, powers: np.ndarray) -> int:
        """How many of the first channels cannot rightly be silent.

        A source on one ambisonic axis leaves the others silent, but X, Y and Z together always
        have the power of W. Only if they fall short is a silent one among them dead.
        """
        is_whole = self._w_gain and powers[1:].sum() > _FIELD_SHARE * self._w_gain * powers[0]
        return 1 if is_whole else len(powers)

    def _bands(self, block: Spectra) -> np.ndarray:
        """(frames, microphones, bands) of power, with samples at +-1."""
        bands = np.add.reduceat(block.power[..., self._bins], self._band_starts, axis=2)
        return bands * np.ldexp(1.0, 2 * block.exponent)[:, None, None]


def subdue(block: Spectra, microphone: int, trusted: Sequence[int]) -> None:
    """Hold a microphone down to the others' level, in place, so that its burst starts no event."""
    power = block.power[:, microphone]
    share = np.minimum(_middle(block.power[:, list(trusted)], 1) / (power + 1), 1)
    mantissa = block.mantissa[:, microphone]
    np.rint(mantissa * np.sqrt(share), out=mantissa)
    power[:] = np.square(mantissa.real) + np.square(mantissa.imag)


def _middle(values: np.ndarray, axis: int) -> np.ndarray:
    """The upper median: of two microphones that disagree, the quiet one is doubted."""
    return np.sort(values, axis).take(values.shape[axis] // 2, axis)
