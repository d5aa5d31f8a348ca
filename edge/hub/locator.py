"""Work out the position of one event's source, from the events around it."""

import hashlib
import math
from collections import Counter
from collections.abc import Iterable
from statistics import fmean, median_low

from edge.hub.association import associate
from edge.hub.event import Event
from edge.hub.fleet import Fleet
from edge.hub.geodesy import LocalFrame
from edge.hub.hypotheses import Hypothesis, HypothesisSearch, Members, label_of
from edge.hub.observations import Observation, Surroundings, is_crowded
from edge.hub.position import Position, PositionMessage, utc_text
from edge.hub.store import Store
from edge.hub.triangulation import Fix, fit

_WIDEST_RADIUS = 0.4  # Of the range. Beyond it rays are too near parallel for a circle to hold.
_FOLLOW_EVERY_S = 0.3  # More often follows a moving source closer, with more messages.
_NEWS = 0.05  # A change of less than this share of the radius is not published.
# Added to the ray of a device that may have blended two sounds. More gives wider radii.
_BLENDED_SD_RAD = math.radians(8)


class Locator:
    def __init__(self, fleet: Fleet, store: Store, speed_of_sound_m_s: float) -> None:
        self._fleet, self._store, self._speed_m_s = fleet, store, speed_of_sound_m_s
        self._surroundings = Surroundings(fleet, store, speed_of_sound_m_s)

    def locate(self, event: Event, moment_s: float, is_retry: bool = False) -> Position | None:
        """Where its source was when heard at `moment_s`, if that is sure and is news."""
        if not (event.trail and (place := self._fleet.place(event.device))):
            return None
        frame, before = LocalFrame(*place), self._store.position(event.position)
        goes_on = event.is_moving and event.until_s > event.heard_s
        if before and goes_on and moment_s < before.moment_s + _FOLLOW_EVERY_S:
            return None
        if before:  # A late message must not send a moving source back along its path.
            moment_s = max(moment_s, before.moment_s)
        observations = self._surroundings.observe(event, moment_s, frame)
        own = next((each for each in observations if each.event is event), None)
        if not (own and (source := self._source_of(own, observations, moment_s))):
            return None
        position_id = _inherited_id(source.members, observations)
        if position_id and position_id != event.position and not is_retry:
            event.position = position_id  # It may have members that are out of this one's earshot.
            return self.locate(event, moment_s, is_retry=True)
        position_id = position_id or _new_id(source.members)
        for each in observations:
            if each in source.members:
                each.event.position, each.event.used_seq = position_id, each.event.seq
            elif each.event.position == position_id:
                each.event.position = None
            else:
                continue
            self._store.save_event(each.event)
        message = self._message(position_id, source, frame, self._time_s(source, own, moment_s))
        if before and not _is_news(message, before.message):
            return None
        bearings_deg = {
            each.event.device: round(math.degrees(ray.bearing_rad) % 360, 1)
            for each, ray in source.members.items()
        }
        self._store.save_position(position := Position(message, bearings_deg, moment_s))
        return position

    def _source_of(
        self, own: Observation, observations: list[Observation], moment_s: float
    ) -> Hypothesis | None:
        search = HypothesisSearch(observations, moment_s, self._speed_m_s)
        hypotheses = search.around(own)
        best = next((each for each in hypotheses if own in each.members), None)
        if best and len(best.members) == 2 and (triple := search.near_miss(best)):
            if not is_crowded(triple, observations):
                self._survey(triple, best.fix)
            return None
        if not (chosen := associate(own, hypotheses, observations)):
            return None
        (_, rough, _), members = chosen
        if sum(each.event.has_waited for each in members) < 2:
            return None
        # Each device hears a moving source as it was a little earlier, and a far one the more so.
        emitted_s = moment_s - self._travel_s(rough, own)
        for each, ray in members.items():
            heard_s = emitted_s + self._travel_s(rough, each)
            rays = self._surroundings.rays(each.event, *ray[:2], heard_s)
            members[each] = rays[each.rays.index(ray)]
        fix = fit(list(members.values()), rough.east_m, rough.north_m)
        if not fix or fix.radius_m > _WIDEST_RADIUS * max(map(fix.distance_m, members.values())):
            return None
        source = search.judge(members, fix)
        if not source or source.score < 0 or (len(members) == 2 and search.near_miss(source)):
            return None
        if is_crowded(members, observations):
            return _with_blending(source, observations)
        if len(members) > 2:
            self._survey(members, fix)
        return source

    def _survey(self, members: Members, guess: Fix) -> None:
        """Let each device learn from how far the rays are from meeting."""
        if not (fix := fit(list(members.values()), guess.east_m, guess.north_m)):
            return
        surveys = [self._fleet.devices[each.event.device].survey for each in members]
        variance_deg2 = fmean(math.degrees(ray.sd_rad) ** 2 for ray in members.values())
        stated_deg2 = variance_deg2 - fmean(each.sd_deg**2 for each in surveys)
        misclosure_deg = math.sqrt(variance_deg2 * fix.chi_squared / (len(members) - 2))
        for survey, ray in zip(surveys, members.values(), strict=True):
            survey.learn(math.degrees(ray.bearing_rad), misclosure_deg, math.sqrt(stated_deg2))

    def _time_s(self, source: Hypothesis, own: Observation, moment_s: float) -> float:
        """When the sound began there, or for a moving source when it was there."""
        if any(each.event.is_moving for each in source.members):
            return moment_s - self._travel_s(source.fix, own)
        timed = [each for each in source.members if each.has_true_clock] or source.members
        return median_low(each.event.onset_s - self._travel_s(source.fix, each) for each in timed)

    def _message(
        self, position_id: str, source: Hypothesis, frame: LocalFrame, time_s: float
    ) -> PositionMessage:
        fix, events = source.fix, [each.event for each in source.members]
        latitude, longitude = frame.to_degrees(fix.east_m, fix.north_m)
        return {
            "schema": 1,
            "id": position_id,
            "label": label_of(events),
            "latitude": round(latitude, 6),
            "longitude": round(longitude, 6),
            "radius_m": round(fix.radius_m, 1),
            "time": utc_text(time_s),
            "events": [each.id for each in sorted(events, key=lambda each: each.device)],
        }

    def _travel_s(self, fix: Fix, observation: Observation) -> float:
        return fix.distance_m(observation.rays[0]) / self._speed_m_s


def _with_blending(source: Hypothesis, observations: list[Observation]) -> Hypothesis | None:
    """A device that has not told two sounds apart may point anywhere between them."""
    rays = [
        ray
        if each.has_rival(observations)
        else ray._replace(sd_rad=math.hypot(ray.sd_rad, _BLENDED_SD_RAD))
        for each, ray in source.members.items()
    ]
    fix = fit(rays, source.fix.east_m, source.fix.north_m)
    return source._replace(fix=fix) if fix else None


def _inherited_id(members: Members, observations: Iterable[Observation]) -> str | None:
    """That of a position which at least half of its events have left for these members."""
    sizes = Counter(each.event.position for each in observations)
    held = Counter(each.event.position for each in members if each.event.position)
    return next((key for key, count in held.most_common() if 2 * count >= sizes[key]), None)


def _new_id(members: Members) -> str:
    """Made from the events, so that two hubs which see the same ones agree."""
    names = sorted(each.event.key for each in members)
    return hashlib.sha256(repr(names).encode()).hexdigest()[:12]


def _is_news(message: PositionMessage, before: PositionMessage) -> bool:
    frame = LocalFrame(before["latitude"], before["longitude"])
    moved_m = math.hypot(*frame.to_metres(message["latitude"], message["longitude"]))
    changed_m = max(moved_m, abs(message["radius_m"] - before["radius_m"]))
    return changed_m > _NEWS * before["radius_m"] or (
        (message["id"], message["label"], message["events"])
        != (before["id"], before["label"], before["events"])
    )
