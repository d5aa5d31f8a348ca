"""Groups of events, one from each of several devices, that could be of one sound.

Scores are log likelihood ratios, of one source against unrelated sounds.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from edge.hub.event import Event
from edge.hub.observations import ONSET_GATE_S, Observation
from edge.hub.triangulation import Fix, Ray, cross, fit
from edge.inference.manifest import UNKNOWN

SOURCE_COST = 7.0  # What any two rays score, since they always meet somewhere.
LASTING_S = 3.0  # Sounds of one name that overlap for this long need no common onset.
_BEARING_SCORE = 3.5  # For a ray that hits exactly. Chance does that about once in 30 times.
_USUAL_SD_RAD = math.radians(3)  # The widest ray for which that holds.
_ONSET_SCORE = 2.5  # The same for an onset.
_ONSET_SD_S = 0.06  # About a block. The tails are wide, as a far device misses a soft start.
_SPEED_SD = 0.03  # Of the speed of sound, for weather and wind.
_FOLLOWED_SCORE, _LASTING_SCORE, _OVERLAP_SCORE = 1.0, 0.0, -0.5  # In place of an onset's.
_OTHER_NAME_COST = 2.0  # Lower lets more misnamed events join, and more of other sounds.
_OUTLIER_CHI_SQUARED = 11.0  # A true ray misses by more once in 1,000 times.
_NEAR_MISS_RAD = math.radians(15)  # A small array may blend sources this far from its bearing.
_MOST_HYPOTHESES = 24  # Bounds the work when many sounds come at once.

Members = dict[Observation, Ray]


class Hypothesis(NamedTuple):
    members: Members
    fix: Fix
    scores: dict[Observation, float]

    @property
    def score(self) -> float:
        return sum(self.scores.values()) - SOURCE_COST


def label_of(events: Iterable[Event]) -> str:
    """The name that the devices are surest of, together."""
    votes = {UNKNOWN: -1.0}
    for event in events:
        if event.label != UNKNOWN:
            votes[event.label] = votes.get(event.label, 0) + event.confidence
    return max(votes, key=votes.__getitem__)


class HypothesisSearch:
    def __init__(
        self, observations: Sequence[Observation], moment_s: float, speed_of_sound_m_s: float
    ) -> None:
        self._observations, self._moment_s = observations, moment_s
        self._speed_m_s = speed_of_sound_m_s

    def around(self, first: Observation) -> list[Hypothesis]:
        """Those that hold `first`, their rivals for other events, and so on. The best is first."""
        found: list[Hypothesis] = []
        queue = [first]
        for number, one in enumerate(queue):
            for pair in self._pairs(one, done=queue[:number]):
                if any(pair.items() <= each.members.items() for each in found):
                    continue
                if (fix := cross(*pair.values())) and (hypothesis := self._grow(pair, fix)):
                    found.append(hypothesis)
                    queue += [each for each in hypothesis.members if each not in queue]
                if len(found) == _MOST_HYPOTHESES:
                    return _distinct(found)
        return _distinct(found)

    def judge(self, members: Members, fix: Fix) -> Hypothesis | None:
        """None unless the times allow one source. Two rays alone need the times to confirm it."""
        emissions_s = {each: self._emission_s(each, fix) for each in members}
        timed = [each for each in members if each.has_true_clock] or list(members)
        middle = sorted(timed, key=emissions_s.__getitem__)[(len(timed) - 1) // 2]
        label, scores = label_of(each.event for each in members), {}
        for each, ray in members.items():
            score: float | None = _ONSET_SCORE
            if each is not middle:
                score = self._time_score(each, middle, fix, label, is_pair=len(members) == 2)
            if score is None:
                return None
            scores[each] = _BEARING_SCORE - fix.residual(ray) ** 2 / 2 + score
            scores[each] -= _OTHER_NAME_COST * (each.event.label not in (label, UNKNOWN))
            if len(members) > 2:  # A vague ray agrees by chance more often.
                scores[each] -= math.log(max(1, ray.sd_rad / _USUAL_SD_RAD))
        return Hypothesis(members, fix, scores)

    def near_miss(self, pair: Hypothesis) -> Members | None:
        """The pair with a third device's ray, of the same time, that misses it but not by far.

        Then one of the three is off, and nothing tells which.
        """
        devices, fix = {each.event.device for each in pair.members}, pair.fix
        misses = [
            (miss_rad, each, ray)
            for each in self._observations
            if each.event.device not in devices
            and all(self._overlap_s(each.event, e.event) > -ONSET_GATE_S for e in pair.members)
            for ray in each.rays
            if (miss_rad := abs(fix.residual(ray)) * ray.sd_rad) < _NEAR_MISS_RAD
        ]
        if not misses:
            return None
        _, third, ray = min(misses, key=lambda miss: miss[0])
        return pair.members | {third: ray}

    def _pairs(self, one: Observation, done: list[Observation]) -> Iterator[Members]:
        event = one.event
        for other in self._observations:
            labels = {event.label, other.event.label, UNKNOWN}
            if other.event.device == event.device or len(labels) > 2 or other in done:
                continue
            travel_s = math.dist(one.rays[0][:2], other.rays[0][:2]) / self._speed_m_s
            if self._overlap_s(event, other.event) > -travel_s - ONSET_GATE_S:
                yield from ({one: ray, other: its} for ray in one.rays for its in other.rays)

    def _grow(self, members: Members, fix: Fix) -> Hypothesis | None:
        """Add to a pair the ray of each other device that agrees best."""
        best, devices = self.judge(members, fix), {each.event.device for each in members}
        offers = [
            (fix.innovation(ray), each, ray)
            for each in self._observations
            if each.event.device not in devices
            for ray in each.rays
        ]
        by_device: dict[str, list[tuple[Observation, Ray]]] = {}
        for innovation, each, ray in sorted(offers, key=lambda offer: offer[0]):
            if innovation < _OUTLIER_CHI_SQUARED:
                by_device.setdefault(each.event.device, []).append((each, ray))
        for choices in by_device.values():
            grown = filter(None, (self._with(members, fix, *choice) for choice in choices))
            if larger := max(grown, key=lambda each: each.score, default=None):
                best, members, fix = larger, larger.members, larger.fix
        return best

    def _with(self, members: Members, fix: Fix, other: Observation, ray: Ray) -> Hypothesis | None:
        members = members | {other: ray}
        refit = fit(list(members.values()), fix.east_m, fix.north_m)
        if not refit or refit.chi_squared - fix.chi_squared > _OUTLIER_CHI_SQUARED:
            return None
        return self.judge(members, refit)

    def _time_score(
        self, one: Observation, other: Observation, fix: Fix, label: str, is_pair: bool
    ) -> float | None:
        """The best reason to think that two events are of one time, or None if there is none."""
        event, ray, scores = one.event, one.rays[0], []
        is_named_alike = event.label in (label, UNKNOWN) and other.event.label in (label, UNKNOWN)
        if is_pair and not (one.has_true_clock and other.has_true_clock and is_named_alike):
            return None
        late_s = self._emission_s(one, fix) - self._emission_s(other, fix)
        baseline_s = math.dist(ray[:2], other.rays[0][:2]) / self._speed_m_s
        sd_s = math.hypot(_ONSET_SD_S, baseline_s * math.hypot(ray.sd_rad, _SPEED_SD))
        if abs(late_s) < ONSET_GATE_S + sd_s:
            scores.append(_ONSET_SCORE - math.log1p((late_s / sd_s) ** 2))
        if is_named_alike:
            overlap_s = self._overlap_s(event, other.event)
            if event.position and event.position == other.event.position:
                scores.append(_FOLLOWED_SCORE)
            elif overlap_s >= LASTING_S and event.label == other.event.label != UNKNOWN:
                scores.append(_LASTING_SCORE)
            elif overlap_s > 0 and not is_pair:
                scores.append(_OVERLAP_SCORE)
        return max(scores, default=None)

    def _emission_s(self, observation: Observation, fix: Fix) -> float:
        return observation.event.onset_s - fix.distance_m(observation.rays[0]) / self._speed_m_s

    def _overlap_s(self, one: Event, other: Event) -> float:
        """For how long both have sounded so far. It is negative for a gap between them."""
        end_s = min(
            one.until_s, other.until_s, max(self._moment_s, min(one.heard_s, other.heard_s))
        )
        return end_s - max(one.onset_s, other.onset_s)


def _distinct(hypotheses: list[Hypothesis]) -> list[Hypothesis]:
    """Without those that only repeat a better one, in its place and with its events but one."""
    kept: list[Hypothesis] = []
    for each in sorted(hypotheses, key=lambda each: -each.score):
        if not any(
            len(each.members.keys() - better.members.keys()) < 2
            and each.fix.distance_m(better.fix) < better.fix.radius_m
            for better in kept
        ):
            kept.append(each)
    return kept
