"""Decode ALSA's sample formats."""

import numpy as np

FORMATS = ("S32_LE", "S24_3LE", "S24_LE", "S16_LE")  # In order of preference.
_SHORT, _LONG = np.dtype("<i2"), np.dtype("<i4")


def decode(data: bytes, format_name: str, channels: int) -> np.ndarray:
    """(samples, channels) of int16, or of int32 with the value in the top bits."""
    if format_name == "S24_3LE":
        padded = np.zeros((len(data) // 3, 4), np.uint8)
        padded[:, 1:] = np.frombuffer(data, np.uint8).reshape(-1, 3)
        return padded.view("<i4").reshape(-1, channels)
    word = _SHORT if format_name == "S16_LE" else _LONG
    samples = np.ndarray((len(data) // (word.itemsize * channels), channels), word, data)
    # The top byte of S24_LE is padding, which cards fill as they please.
    return samples << 8 if format_name == "S24_LE" else samples
