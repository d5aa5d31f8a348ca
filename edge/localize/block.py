"""A block of frames, the unit in which sources are found and followed."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from edge.frontend.noise_floor import SILENCE, Background
from edge.frontend.settings import BLOCK_FRAMES
from edge.frontend.stft import Spectra
from edge.localize.beam import Beam


@dataclass(eq=False, slots=True)
class Block:
    spectra: Spectra
    summed_power: np.ndarray  # (frames, bins) over channels, in mantissa units.
    power: np.ndarray  # (frames, bins) float32: the channels' mean, with samples at +-1.
    to_phasors: Callable[[Spectra], np.ndarray]
    # The tracker fills these in.
    beam: Beam = field(init=False)
    end_frame: int = field(init=False)
    background: Background = field(init=False)
    onset: np.ndarray = field(init=False)  # These three only if it is not quiet: see Onsets.
    echo: np.ndarray = field(init=False)
    fresh: np.ndarray = field(init=False)  # The onsets that stand out from the background.
    # By each track's number, as tracks keep blocks, and would keep each other's alive without end.
    coherences: dict[int, np.ndarray] = field(default_factory=dict)
    _phasors: np.ndarray | None = None

    @property
    def phasors(self) -> np.ndarray:
        """Made on demand, since a quiet block never needs them."""
        if self._phasors is None:
            self._phasors = self.to_phasors(self.spectra)
        return self._phasors


def split_blocks(
    spectra: Spectra,
    to_phasors: Callable[[Spectra], np.ndarray],
    microphones: Sequence[int] | None = None,
) -> Iterator[Block]:
    """With `microphones`, blocks hold only those, and the sum is scaled up as if it held all."""
    channels = spectra.power.shape[1]
    if microphones:
        mantissa, power = (each.take(microphones, 1) for each in (spectra.mantissa, spectra.power))
        spectra = Spectra(mantissa, spectra.exponent, power)
    summed = np.add.reduce(spectra.power, axis=1)
    if microphones:
        summed *= channels / len(microphones)
    scale = np.array([[4.0**each / channels] for each in spectra.exponent.tolist()])
    power = (summed * scale).astype(np.float32)
    power += SILENCE
    for start in range(0, len(power), BLOCK_FRAMES):
        stop = start + BLOCK_FRAMES
        yield Block(spectra.frames(start, stop), summed[start:stop], power[start:stop], to_phasors)
