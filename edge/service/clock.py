"""Whether the system's clock can be trusted. Many boards have no battery for it."""

import ctypes

_MOST_ERROR_US = 16_000_000  # The kernel's bound on the error stands here while nobody sets it.
_adjtimex = getattr(ctypes.CDLL(None), "adjtimex", None)
_Timex = ctypes.c_long * 32  # modes (0: only read), offset, freq, maxerror, and the rest.


def is_synchronised() -> bool | None:
    """What `timedatectl` says, for any NTP or PTP daemon. None if the kernel will not tell."""
    timex = _Timex()
    if not _adjtimex or _adjtimex(timex) < 0:
        return None
    return timex[3] < _MOST_ERROR_US
