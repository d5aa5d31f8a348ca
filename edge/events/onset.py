"""Find where a sound began, once the network has recognised it some steps later."""

from collections.abc import Sequence

_LOOKBACK_BLOCKS = 12  # Before the class stirred. More finds slow onsets, and older sounds' too.
_STIRRED_SHARE = 0.5  # Of the activity now. Lower mistakes a background that resembles it for it.
_BEFORE_BLOCKS = 6  # A rise counts against the loudest of these, so that a flutter is none.
_STEEP = 2.0  # The block before the largest rise belongs to it if it rose by this factor.


def onset_index(powers: Sequence[float], activities: Sequence[float]) -> int:
    """The block in which the track's power rose most, shortly before the class's activity did.

    Both are given for each of the latest blocks, oldest first.
    """

    def before(index: int) -> float:
        return max(powers[max(0, index - _BEFORE_BLOCKS) : index], default=0.0)

    stirred = len(activities) - 1
    while stirred and activities[stirred - 1] > _STIRRED_SHARE * activities[-1]:
        stirred -= 1
    first = max(0, stirred - _LOOKBACK_BLOCKS)
    onset = max(range(first, stirred + 1), key=lambda each: (powers[each] - before(each), each))
    while onset > first and powers[onset - 1] > _STEEP * before(onset - 1):
        onset -= 1
    return onset
