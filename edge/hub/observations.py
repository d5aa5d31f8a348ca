"""The events around one event, as rays in metres at one moment."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from edge.hub.event import Event
from edge.hub.fleet import Fleet
from edge.hub.geodesy import LocalFrame
from edge.hub.store import Store
from edge.hub.triangulation import Ray

ONSET_GATE_S = 0.5  # Onsets further apart, once travel is taken out, do not match at all.
_MOST_EVENTS, _MOST_OF_A_DEVICE = 64, 5  # These bound the work. The nearest onsets are taken.
_STALE_S = 0.5  # A moving source has left a bearing that is older.
_TOGETHER_S, _APART_RAD = 3.0, math.radians(6)  # Wider and narrower see a second sound more often.


@dataclass(slots=True, eq=False)
class Observation:
    """It has two rays if its array confuses mirror images."""

    event: Event
    rays: list[Ray]
    has_true_clock: bool

    def has_rival(self, others: Sequence["Observation"]) -> bool:
        """Whether its device heard one of them begin at about the same time, from elsewhere."""
        event, bearing_rad = self.event, self.rays[0].bearing_rad
        return any(
            other.event.device == event.device
            and abs(other.event.onset_s - event.onset_s) < _TOGETHER_S
            and math.cos(other.rays[0].bearing_rad - bearing_rad) < math.cos(_APART_RAD)
            for other in others
        )


def is_crowded(members: Iterable[Observation], others: Sequence[Observation]) -> bool:
    """Whether there are signs of a second sound, which a device may blend with the members'."""
    return any(each.event.has_wandered or each.has_rival(others) for each in members)


class Surroundings:
    def __init__(self, fleet: Fleet, store: Store, speed_of_sound_m_s: float) -> None:
        self._fleet, self._store, self._speed_m_s = fleet, store, speed_of_sound_m_s

    def observe(self, event: Event, moment_s: float, frame: LocalFrame) -> list[Observation]:
        """The events that may be of the same sound, or of a rival, as they were at that moment."""
        neighbours = self._fleet.neighbours(event.device)
        slack_s = max(neighbours.values()) / self._speed_m_s + ONSET_GATE_S
        others = (e for e in self._store.events_of(event.position) if e.key != event.key)
        fellows = [event, *others]
        near = self._store.events_sounding(
            neighbours, event.onset_s, moment_s, slack_s, _MOST_EVENTS
        )
        events, counts = {each.key: each for each in fellows}, Counter[str]()
        for each in near:
            counts[each.device] += 1
            if counts[each.device] <= _MOST_OF_A_DEVICE:
                events.setdefault(each.key, each)
        is_moving, observations = any(each.is_moving for each in fellows), []
        for each in fellows:  # A device that it moves towards would be slow to see that.
            each.is_moving = is_moving
        for each in events.values():
            if not (each.trail and (place := self._fleet.place(each.device))):
                continue
            east_m, north_m = frame.to_metres(*place)
            travel_s = math.hypot(east_m, north_m) / self._speed_m_s
            silent_s = max(each.onset_s - moment_s, moment_s - each.until_s) - travel_s
            if is_moving and silent_s > _STALE_S:
                continue
            is_true = self._fleet.devices[each.device].status.clock_synchronised is not False
            rays = self.rays(each, east_m, north_m, moment_s, travel_s)
            observations.append(Observation(each, rays, has_true_clock=is_true))
        return observations

    def rays(
        self, event: Event, east_m: float, north_m: float, time_s: float, doubt_s: float = 0.0
    ) -> list[Ray]:
        """`doubt_s` is how far off that time may be, while the source's range is unknown."""
        device = self._fleet.devices[event.device]
        bearing_deg, sd_deg = event.bearing_at(time_s)
        sd_deg = math.hypot(sd_deg, device.survey.sd_deg)
        if event.is_moving:
            turn_deg = event.bearing_at(time_s + doubt_s)[0] - event.bearing_at(time_s - doubt_s)[0]
            sd_deg = math.hypot(sd_deg, turn_deg / 2)
        return [
            Ray(east_m, north_m, math.radians(each), math.radians(sd_deg))
            for each in device.bearings_deg(bearing_deg, event.ambiguity)
        ]
