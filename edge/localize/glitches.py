"""Mute pops, clicks and the edges of dropouts, before anything takes them for a sound.

Such a glitch is an instant that is the same on all channels. A sound may be one or the other, as a
clap is or a voice overhead, but hardly ever both.
"""

import numpy as np

from edge.localize.beam import Beam
from edge.localize.block import Block

_JUMP = 2.2  # In the treble's power, from one frame to the next. Lower tests more frames.
_SAME = 0.8  # The channels' coherence with no delay. Lower allows for more unequal gains.
_NOISE_ALLOWANCE = 1.3  # Over the jump: a faint glitch is less coherent, for the noise in it.
_MOST_FRAMES = 4  # In a row. More mute longer crackle, and more of a buzz that is straight ahead.
_INSTANT = 0.45  # The whitened waveform's peak: 1 for a click, 0.6 for two edges, 0.2 for noise.


class Glitches:
    def __init__(self, beam: Beam) -> None:
        top = int(beam.band.nonzero()[0][-1])
        # Only the treble is tested, since on a small array all bass is the same on all channels.
        self._treble = slice(top // 4, top)
        self._in_treble = np.zeros_like(beam.band)
        self._in_treble[self._treble] = 1
        self._muted_frames = 0
        self._clean: tuple[np.ndarray, float] | None = None  # The last clean frame, and its treble.

    def mute(self, block: Block) -> None:
        """Turn a frame with a glitch down to the last frame without, in the block itself."""
        levels = block.power.dot(self._in_treble).tolist()
        clean, clean_level = self._clean or (block.power[-1], levels[-1])
        for frame, level in enumerate(levels):
            jump = level / clean_level
            may_be = jump > _JUMP and self._muted_frames < _MOST_FRAMES
            if may_be and self._is_glitch(block.spectra.mantissa[frame], jump):
                self._muted_frames += 1
                gain = np.minimum(clean / block.power[frame], 1)
                block.power[frame] *= gain
                block.summed_power[frame] *= gain
            else:
                clean, clean_level, self._muted_frames = block.power[frame], level, 0
        self._clean = clean, clean_level

    def _is_glitch(self, spectra: np.ndarray, jump: float) -> bool:
        treble = spectra[:, self._treble]
        common, count = np.add.reduce(treble), len(treble)
        gain = np.vdot(common, common).real / (np.vdot(treble, treble).real + 1)
        if gain < 1 + (count - 1) * (_SAME - _NOISE_ALLOWANCE / jump) and count > 1:
            return False
        waveform = np.fft.fft(common / (np.abs(common) + 1), 4 * len(common))
        return bool(np.abs(waveform).max() > _INSTANT * len(common))
