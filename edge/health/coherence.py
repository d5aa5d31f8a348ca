"""Find microphones that do not hear what the others hear.

A microphone is judged only in bins where most of the others are coherent with some partner, so
a room too quiet to be heard, or diffuse noise on a wide array, says nothing either way.
"""

from collections.abc import Sequence

import numpy as np

from edge.frontend.settings import FrontEndSettings
from edge.frontend.stft import Spectra
from firmware_config.geometry import Geometry

_LOWEST_HZ, _HIGHEST_HZ, _STEP_HZ = 125.0, 3100.0, 62.5  # Finer is surer, and slower.
_FRAME_STEP = 2  # Frames that overlap add little.
# Magnitude-squared coherence with the best partner. Chance gives 0.03 to 0.11 over one review.
_WITNESS, _HEARS, _DEAF = 0.6, 0.5, 0.35
_LEAST_BINS = 8  # Fewer gives verdicts in quieter rooms, and more of them by chance.
_LEAKAGE = 1e-4  # Weaker bins may all hold one tone, which a room can cancel at one microphone.
_TAP_RATIO = 4.0  # A frame may exceed a microphone's usual power by this before it is held down.
_PHASE_LOCKED = 0.45  # Chance gives 0.27 over one block, and a source that both hear nearly 1.
_OUTLYING = 1.3  # Of the usual distance to the nearest neighbour.


class Coherence:
    def __init__(self, geometry: Geometry, settings: FrontEndSettings) -> None:
        self._geometry = geometry
        self._bins = slice(
            *(max(1, round(hz / settings.bin_hz)) for hz in (_LOWEST_HZ, _HIGHEST_HZ, _STEP_HZ))
        )
        self._hz = np.arange(settings.bins)[self._bins, None] * settings.bin_hz
        self.trust(range(len(geometry.positions_m)))

    def trust(self, trusted: Sequence[int]) -> None:
        """Choose the witnesses."""
        self._trusted = list(trusted)
        others = 1 - np.eye(len(self._geometry.positions_m))
        self._others = others[:, None, :]
        nearest_m = np.where(others, self._geometry.spacings_m, np.inf)[self._trusted].min(axis=0)
        # The rest cannot speak for an outlying microphone, except where any sound is coherent.
        within_quarter_wave = self._hz * nearest_m < self._geometry.speed_of_sound_m_s / 4
        usual_m = np.sort(nearest_m)[len(nearest_m) // 2]
        self._comparable = within_quarter_wave | (nearest_m <= _OUTLYING * usual_m)

    def verdicts(self, blocks: Sequence[Spectra]) -> dict[int, bool]:
        """Whether each microphone hears the room, for those of which these blocks tell."""
        bins = np.concatenate([each.mantissa[::_FRAME_STEP, :, self._bins] for each in blocks])
        exponents = np.concatenate([each.exponent for each in blocks])[::_FRAME_STEP]
        bins = np.multiply(bins.T, np.ldexp(1.0, exponents), order="C")
        verdicts = self._judge(bins)
        return verdicts if all(verdicts.values()) else self._judge(self._without_taps(bins))

    def shares_excess(self, block: Spectra, index: int) -> bool:
        """Whether another microphone is in phase with this one, where their levels differ most.

        If so, a source is very near one of them. Noise from a fault is in phase with nothing.
        """
        others = [each for each in self._trusted if each != index]
        phasors = block.mantissa / (np.abs(block.mantissa) + 1e-9)
        locking = np.abs((phasors[:, others] * phasors[:, [index]].conj()).mean(axis=0)) ** 2
        power = block.power.sum(axis=0) + 1
        apart = np.log(power[others] / power[index]) ** 2 + 1e-9
        return bool((np.average(locking, axis=1, weights=apart) > _PHASE_LOCKED).any())

    def _without_taps(self, bins: np.ndarray) -> np.ndarray:
        """A moment's bump on one microphone would outweigh all else that it heard."""
        power = np.square(np.abs(bins)).sum(axis=0) + 1e-30
        excess = power / np.median(power[self._trusted], axis=0)
        allowed = np.maximum(np.quantile(excess, 0.25, axis=1, keepdims=True), 1) * _TAP_RATIO
        return bins * np.sqrt(np.minimum(allowed / excess, 1))

    def _judge(self, bins: np.ndarray) -> dict[int, bool]:
        """From (bins, microphones, frames)."""
        cross = np.square(np.abs(bins @ bins.conj().transpose(0, 2, 1)))
        power = np.sqrt(cross.diagonal(axis1=1, axis2=2)) + 1e-30
        cross /= power[:, :, None]
        best = np.maximum.reduce(cross.transpose(1, 0, 2) * self._others) / power
        witnesses = np.add.reduce(best[:, self._trusted] > _WITNESS, axis=1, keepdims=True)
        loudness = np.add.reduce(power[:, self._trusted], axis=1, keepdims=True)
        witnesses *= loudness > loudness.max() * _LEAKAGE
        telling = self._comparable & (witnesses > len(self._trusted) // 2)
        weight = telling * self._hz  # Hiss drowns the higher bins first.
        scores = ((best * weight).sum(axis=0) / (weight.sum(axis=0) + 1e-9)).tolist()
        counts = telling.sum(axis=0).tolist()
        return {
            index: score > _HEARS
            for index, (count, score) in enumerate(zip(counts, scores, strict=True))
            if count >= _LEAST_BINS and not _DEAF <= score <= _HEARS
        }
