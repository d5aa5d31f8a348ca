"""One microphone of an array's recording, for work that needs no direction."""

from pathlib import Path

import numpy as np

from edge.audio.file import FileSource
from edge.frontend.fixed import FULL_SCALE, to_q23
from firmware_config.array import Array


def read_first_microphone(path: Path, array: Array) -> tuple[np.ndarray, int]:
    """float32 samples without any DC offset, and their rate."""
    with FileSource(path) as source:
        array.check_stream(source.channels, source.name)
        pieces = (to_q23(chunk.samples[:, array.channel_map[0]]) for chunk in source)
        samples = np.concatenate([piece.astype(np.float32) for piece in pieces])
    samples -= samples.mean(dtype=np.float64)
    samples /= FULL_SCALE
    return samples, source.rate_hz
