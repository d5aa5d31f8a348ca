"""Make sense of ALSA's errors, which come as text alone."""

import ctypes
import errno
import os

# libasound keeps the pointer, so this must live as long as the process.
_SAY_NOTHING = ctypes.CFUNCTYPE(None)(lambda: None)


def silence_libasound() -> None:
    """It prints a line at each failed open, which would fill the journal while a card is away."""
    ctypes.CDLL("libasound.so.2").snd_lib_error_set_handler(_SAY_NOTHING)


def is_misspelt(device: str, error: Exception) -> bool:
    """Whether ALSA knows no such name at all. A mistyped card's name looks like an absent card."""
    return ":" not in device and os.strerror(errno.ENOENT) in str(error)
