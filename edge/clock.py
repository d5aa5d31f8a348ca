"""Whether the system's clock can be trusted. Many boards have no battery for it."""

import ctypes

_MOST_ERROR_US = 16_000_000  # The kernel's bound on the error stands here while nobody sets it.


def is_synchronised() -> bool | None:
    """What `timedatectl` says, for any NTP or PTP daemon. None if the kernel will not tell."""
    adjtimex = getattr(ctypes.CDLL(None), "adjtimex", None)
    timex = (ctypes.c_long * 32)()  # modes (0: only read), offset, freq, maxerror, and the rest.
    if not adjtimex or adjtimex(timex) < 0:
        return None
    return timex[3] < _MOST_ERROR_US
