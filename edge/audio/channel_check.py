"""Notice microphone channels that are all zeros, or copies of one signal."""

import numpy as np


class ChannelCheck:
    def __init__(self, channel_map: tuple[int, ...]) -> None:
        self._channel_map = channel_map
        self.fault: str | None = "held only zeros"  # Until the audio shows otherwise.

    def add(self, samples: np.ndarray) -> None:
        if not self.fault:
            return
        raw = samples[:, self._channel_map]
        if raw.any():
            copies = raw.shape[1] > 1 and (raw == raw[:, :1]).all()
            self.fault = "were copies of one signal, which has no direction" if copies else None
