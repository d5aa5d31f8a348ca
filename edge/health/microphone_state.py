"""One microphone's record: quick to leave it out, and slower to take it back."""

from edge.health.levels import Finding
from edge.health.report import State

_MOST_STRIKES = 6  # Fewer acts sooner on a fault, and on an odd sound too.
# What one block's finding means, and the strikes that it counts for.
_FINDINGS: dict[Finding, tuple[State, int]] = {
    "silent": ("dead", 6),
    "faint": ("dead", 6),
    "weak": ("dead", 1),
    "loud": ("incoherent", 2),
    "overdriven": ("clipping", 2),
}
_FIRST_PROBATION, _LONGEST_PROBATION = 2, 16  # In good reviews. Longer stops flapping.
_RELAPSE_REVIEWS = 30  # A failure within so many reviews of a return doubles the probation.


class MicrophoneState:
    def __init__(self) -> None:
        self.state: State = "ok"
        self._strikes = self._good_reviews = 0
        self._struck = self._must_hear_sound = False
        self._probation, self._reviews_since_return = _FIRST_PROBATION, _RELAPSE_REVIEWS

    def strike(self, finding: Finding, at_once: bool) -> None:
        if finding == "bump":
            self._strikes = 0
            return
        state, strikes = _FINDINGS[finding]
        self._strikes += _MOST_STRIKES if at_once else strikes
        self._struck = True
        if self._strikes >= _MOST_STRIKES:
            # Too much gain also makes it loud between the sounds that clip.
            self._fail(self.state if (self.state, finding) == ("clipping", "loud") else state)
            # In a quiet room, a dead microphone's hiss passes for a live one's.
            self._must_hear_sound = finding in ("faint", "weak")

    def review(self, hears: bool | None) -> None:
        """About once a second: whether it heard the room, or None if there was no telling."""
        struck, self._struck = self._struck, False
        if not struck:
            self._strikes = 0
        if hears is False and not (struck and self.state != "ok"):
            self._fail("incoherent" if self.state == "ok" else self.state)
            self._must_hear_sound = True
        if self.state == "ok":
            self._reviews_since_return += 1
        elif struck or hears is False:
            self._good_reviews = 0
        elif hears or not self._must_hear_sound:
            self._good_reviews += 1
            if self._good_reviews >= self._probation:
                self.state, self._reviews_since_return = "ok", 0

    def _fail(self, state: State) -> None:
        if self.state == "ok":
            relapsed = self._reviews_since_return < _RELAPSE_REVIEWS
            longer = min(2 * self._probation, _LONGEST_PROBATION)
            self._probation = longer if relapsed else _FIRST_PROBATION
        self.state, self._good_reviews = state, 0
