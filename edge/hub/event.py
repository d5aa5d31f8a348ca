"""One device's event, with the bearings that it has had. Times are Unix seconds."""

import math
from array import array
from bisect import bisect_right
from dataclasses import dataclass, field
from itertools import pairwise

from edge.hub.geodesy import wrapped_deg
from edge.hub.incoming import EventMessage

_MOST_BEARINGS = 512  # More let a longer path be followed from a backlog.
_WIDEST_SD_DEG = 25.0  # A vaguer bearing would agree with anything.
_FINEST_SD_DEG = 0.1
# A still sound sends no updates, so one that has lasted a moment is taken to go on for a while.
_LASTED_S, _GOES_ON_S = 0.5, 120.0
# A smaller or briefer change of bearing is the device making up its mind, and not movement.
_TURNED_SDS, _TURNED_DEG, _TURNED_S = 3.0, 4.0, 1.0
_DISTURBED = 1.5  # A standard deviation that has grown by this factor shows a second source.
_WANDERED_DEG = 8.0  # More than a still source's bearing varies by.
# Longer and stricter are fooled less by a second source, and follow a moving one later.
_STEADY_SPANS_S, _STEADY_UPDATES, _UNEVEN = (3.0, 6.0, 15.0, 40.0), 4, 0.6
_LAG_SD_DEG = 1.5  # A device tells of a moving source late, and in steps.


@dataclass(slots=True, eq=False)
class Event:
    device: str
    id: str
    onset_s: float
    seq: int = -1
    label: str = ""
    confidence: float = 0.0
    ambiguity: str = "none"
    heard_s: float = 0.0  # The last time at which it is known to have sounded.
    until_s: float = 0.0  # The last time at which it is taken to sound.
    is_moving: bool = False
    has_waited: bool = False  # Whether other devices have had time to tell of the same sound.
    position: str | None = None  # The id of the position that it is part of.
    used_seq: int = -1  # Its latest message that the position has taken into account.
    trail: "array[float]" = field(default_factory=lambda: array("d"))  # Time, bearing, sd, ...

    @property
    def key(self) -> tuple[str, str]:
        return self.device, self.id

    @property
    def has_wandered(self) -> bool:
        """Whether its bearing has changed though it is still, as when two sources share a track."""
        bearings_deg = self.trail[1::3]
        return not self.is_moving and max(bearings_deg) - min(bearings_deg) > _WANDERED_DEG

    def take(self, message: EventMessage) -> None:
        self.seq, self.label, self.confidence = message.seq, message.label, message.confidence
        self.heard_s = max(self.heard_s, self.onset_s + message.lasted_s)
        goes_on = message.phase == "update" or message.lasted_s >= _LASTED_S
        self.until_s = self.heard_s + _GOES_ON_S * (goes_on and message.phase != "end")
        bearing_deg, sd_deg = message.bearing, message.bearing_sd
        if bearing_deg is None or sd_deg is None or sd_deg > _WIDEST_SD_DEG:
            return
        self.ambiguity, trail = message.ambiguity, self.trail
        if trail:  # Unwrapped, so that bearings can be subtracted.
            bearing_deg = trail[-2] + wrapped_deg(bearing_deg - trail[-2])
            if trail[-3] == self.heard_s:
                del trail[-3:]
        trail.extend((self.heard_s, bearing_deg, max(sd_deg, _FINEST_SD_DEG)))
        del trail[3 : -3 * _MOST_BEARINGS]
        self.is_moving = self.is_moving or self._shows_movement()

    def bearing_at(self, time_s: float) -> tuple[float, float]:
        """The bearing and its standard deviation, in degrees. A still sound has only one."""
        if not self.is_moving:
            return self._last_undisturbed()
        bearing_deg, sd_deg = self._interpolated(time_s)
        return bearing_deg, math.hypot(sd_deg, _LAG_SD_DEG)

    def _interpolated(self, time_s: float) -> tuple[float, float]:
        trail = self.trail
        later = 3 * bisect_right(trail[::3], time_s)
        if not later:
            return trail[1], trail[2]
        if later == len(trail):
            ahead_deg = self._extrapolated_deg(min(time_s, self.until_s) - trail[-3])
            return trail[-2] + ahead_deg, math.hypot(trail[-1], ahead_deg / 2)
        from_s, from_deg, from_sd, to_s, to_deg, to_sd = trail[later - 3 : later + 3]
        share = (time_s - from_s) / (to_s - from_s)
        return from_deg + share * (to_deg - from_deg), from_sd + share * (to_sd - from_sd)

    def _last_undisturbed(self) -> tuple[float, float]:
        sds_deg = self.trail[2::3]
        most_deg = _DISTURBED * min(sds_deg)
        last = max(index for index, sd_deg in enumerate(sds_deg) if sd_deg <= most_deg)
        return self.trail[3 * last + 1], sds_deg[last]

    def _shows_movement(self) -> bool:
        """A second source nearby also pulls a bearing round, but blurs it, and in fits."""
        trail = self.trail
        noise_deg = max(_TURNED_DEG, _TURNED_SDS * math.hypot(trail[2], trail[-1]))
        if trail[-3] - trail[0] < _TURNED_S or abs(trail[-2] - trail[1]) < noise_deg:
            return False
        is_blurred = any(after > before for before, after in pairwise(trail[2::3]))
        return not is_blurred or any(map(self._turns_steadily, _STEADY_SPANS_S))

    def _turns_steadily(self, span_s: float) -> bool:
        """Whether it turned about as much in each third of this last stretch."""
        times_s = self.trail[::3]
        from_s = times_s[-1] - span_s
        if from_s < times_s[0] or len(times_s) - bisect_right(times_s, from_s) < _STEADY_UPDATES:
            return False
        bearings_deg = [self._interpolated(from_s + span_s * third / 3)[0] for third in range(4)]
        mean_deg = (bearings_deg[-1] - bearings_deg[0]) / 3
        turns_deg = (after - before for before, after in pairwise(bearings_deg))
        is_even = all(abs(each - mean_deg) < _UNEVEN * abs(mean_deg) for each in turns_deg)
        return is_even and abs(3 * mean_deg) > _WANDERED_DEG

    def _extrapolated_deg(self, ahead_s: float) -> float:
        """A bearing that has turned one way twice goes on, unless its next update is overdue."""
        if len(self.trail) < 9:
            return 0.0
        _, first, _, before_s, second, _, last_s, third, _ = self.trail[-9:]
        steps = ahead_s / (last_s - before_s)
        is_turning = (second - first) * (third - second) > 0 and steps < 3
        return (third - second) * steps if is_turning else 0.0
