"""SRP-PHAT: scan every direction for a new source, by weighted GCC-PHAT between the pairs."""

from collections import deque
from typing import NamedTuple

import numpy as np

from edge.frontend.gcc import CROSS_BITS, microphone_pairs
from edge.localize.beam import Beam
from edge.localize.weights import stands_out
from firmware_config.geometry import Geometry

_MOST_WAVELENGTHS = 6.0  # Across the array. Higher frequencies would need a far finer grid.
_MOST_PAIRS = 28  # As eight microphones have. More would add little but cost.
_LAGS_PER_PERIOD = 10  # More give a truer peak, and a larger table.
_DIFFUSE_SHARE = 0.6  # More takes out more echo, and more of a source overhead.
_KEEP = 0.7  # Higher finds a fainter source, and a short one less well.
_ONSET_SHARE = 0.15  # Lower dates the onset further back, into noise too.
_MAIN_LOBE_COSINE = 0.88  # A peak further off than this, 28 degrees, is another answer.


class Candidate(NamedTuple):
    direction: np.ndarray
    blocks_ago: int  # When it began.
    undelayed: bool  # Whether the same signal on all channels would explain it as well.
    runner_up: float = 0.0  # The highest peak elsewhere, as a share of this one.


class SrpPhat:
    def __init__(self, geometry: Geometry, beam: Beam) -> None:
        aperture_m = geometry.aperture_m
        radians_per_s = beam.radians_per_s[beam.band > 0].astype(float)
        top = min(
            radians_per_s[-1],
            2 * np.pi * _MOST_WAVELENGTHS * geometry.speed_of_sound_m_s / aperture_m,
        )
        wavelengths = top / (2 * np.pi) * aperture_m / geometry.speed_of_sound_m_s
        self._directions = _grid(geometry, spacing=min(0.13, 0.35 / wavelengths))

        earlier, later = microphone_pairs(len(geometry.positions_m))
        by_spacing = np.argsort(geometry.spacings_m[earlier, later].round(6), kind="stable")
        pairs = by_spacing[np.linspace(0, len(later) - 1, min(len(later), _MOST_PAIRS), dtype=int)]
        earlier, later = self._earlier, self._later = earlier[pairs], later[pairs]
        arrival_s = geometry.arrival_s(self._directions).T
        lag_step_s = 2 * np.pi / top / _LAGS_PER_PERIOD
        lags = np.rint((arrival_s[later] - arrival_s[earlier]) / lag_step_s).astype(np.intp)
        reach = np.abs(lags).max()
        self._lookup = lags + reach + (2 * reach + 1) * np.arange(len(lags))[:, None]
        phase = np.outer(beam.radians_per_s, np.arange(-reach, reach + 1) * lag_step_s)
        self._searched = (beam.radians_per_s <= top).astype(np.float32)
        gain = beam.contrast * self._searched * 2.0**-CROSS_BITS / len(lags)
        table = np.stack([np.cos(phase), -np.sin(phase)], axis=1) * gain[:, None, None]
        self._table = table.reshape(-1, phase.shape[1]).astype(np.float32)
        self._diffuse = (beam.diffuse[pairs] * _DIFFUSE_SHARE * 2.0**CROSS_BITS).astype(np.float32)
        self._recent: deque[np.ndarray] = deque(maxlen=8)
        self._scores = np.zeros(len(self._directions), np.float32)
        self._bins = 0.0

    def forget(self) -> None:
        self._recent.clear()
        self._bins = 0.0

    def scan(self, phasors: np.ndarray, weight: np.ndarray) -> Candidate | None:
        """Add a block's response to the fading sum of those before, and return any clear peak."""
        weighted = phasors.conj()
        weighted *= weight[:, None]
        cross = weighted.take(self._earlier, axis=1)
        cross *= phasors.take(self._later, axis=1)
        summed, weight = np.add.reduce(cross), np.add.reduce(weight)
        # Echo is coherent between close microphones, and would pull the peak towards no delay.
        summed.real -= self._diffuse * weight
        correlations = summed.view(np.float32) @ self._table
        response = np.add.reduce(correlations.take(self._lookup))
        self._scores = self._scores * _KEEP + response if self._recent else response
        self._bins = self._bins * _KEEP + float(weight.dot(self._searched))
        self._recent.append(response)
        best = int(self._scores.argmax())
        score, blocks_ago = float(self._scores[best]), 0
        if not stands_out(score, self._bins):
            return None
        for earlier in list(self._recent)[-2::-1]:
            if earlier[best] < _ONSET_SHARE * score:
                break
            blocks_ago += 1
        undelayed = correlations[:, correlations.shape[1] // 2].sum() > 0.9 * response[best]
        direction = self._directions[best]
        elsewhere = self._scores * (self._directions.dot(direction) < _MAIN_LOBE_COSINE)
        return Candidate(direction, blocks_ago, bool(undelayed), float(elsewhere.max()) / score)


def _grid(geometry: Geometry, spacing: float) -> np.ndarray:
    """Directions spread evenly over what the array can tell apart."""
    if geometry.rank == 1:
        seen = np.linspace(-1, 1, int(4 / spacing))[:, None]
    else:
        # A sunflower spiral, over the disc or the sphere.
        count = int(np.pi / spacing**2 * (4 if geometry.rank == 3 else 1.5))
        place = (np.arange(count) + 0.5) / count
        turn = np.arange(count) * np.pi * (3 - np.sqrt(5))
        height = 1 - 2 * place
        radius = np.sqrt(1 - height**2 if geometry.rank == 3 else place)
        seen = np.stack([radius * np.cos(turn), radius * np.sin(turn), height], axis=1)
    return np.array([geometry.direction_from(each[: geometry.rank]) for each in seen])
