"""When a card's samples were captured, from when they were read."""

_MOST_DRIFT = 1e-3  # How much slower than the system's clock a card's clock may run.


class CaptureClock:
    """Counts samples, so that a late read moves nothing, yet follows a card whose clock drifts.

    Times are monotonic, so a step of the system's clock is no gap.
    """

    def __init__(self, buffer_s: float) -> None:
        self._buffer_s = buffer_s
        self._captured_until_s: float | None = None

    def advance(self, length_s: float, now_s: float) -> float:
        """So much audio was read at `now_s`. Returns the age of its last sample."""
        counted_s = now_s
        if self._captured_until_s is not None:
            counted_s = self._captured_until_s + length_s * (1 + _MOST_DRIFT)
        self._captured_until_s = min(now_s, max(counted_s, now_s - self._buffer_s))
        return now_s - self._captured_until_s

    def resume(self, length_s: float, now_s: float) -> float:
        """The same after a break. Returns how much was lost, which ALSA does not say."""
        before_s, self._captured_until_s = self._captured_until_s, now_s
        return 0.0 if before_s is None else max(0.0, now_s - length_s - before_s)
