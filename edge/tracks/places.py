"""Give each track the id of its place, so that a talker keeps one id from turn to turn."""

import math
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from edge.localize.track import Track
from firmware_config.geometry import Geometry

_SAME_PLACE = 0.3  # About radians. More bears a shifting talker, and joins close neighbours.
_FOLLOW = 0.1  # A block. More keeps up with a moving source, and lets a brief one drag a place.
_MEMORY_S = 1800.0  # Longer bridges more pauses, and gives more strangers an old id.
_MOST_PLACES = 64
_SETTLING_BLOCKS = 8  # A first direction is rough, so for this long a new id may yet be dropped.


@dataclass(eq=False)
class Place:
    id: int
    direction: np.ndarray
    heard_s: float
    heard_blocks: int = 0
    audio_end_s: float = -math.inf  # Of the samples that were given out.


class Places:
    """Tracks with no direction share places that lie nowhere."""

    def __init__(self) -> None:
        self._places: list[Place] = []
        self._of: dict[Track, Place] = {}
        self._made = 0

    def update(
        self, tracks: Collection[Track], geometry: Geometry, now_s: float
    ) -> dict[Track, Place]:
        self._of = {track: self._of[track] for track in tracks if track in self._of}
        for track in tracks:
            direction = track.reported * track.is_located
            place = self._of.get(track)
            if place is None or place.heard_blocks < _SETTLING_BLOCKS:
                place = self._of[track] = self._choose(direction, place, geometry, now_s)
            if not track.silent_blocks:
                place.heard_s, place.heard_blocks = now_s, place.heard_blocks + 1
                share = max(_FOLLOW, 1 / place.heard_blocks)
                place.direction = place.direction + (direction - place.direction) * share
        return self._of

    def _choose(
        self, direction: np.ndarray, first: Place | None, geometry: Geometry, now_s: float
    ) -> Place:
        """The nearest free place, or else the `first` one, or a new one."""

        def distance(place: Place) -> float:
            """As the array sees it: a flat one's doubt about height does not count."""
            if place.direction.any() != direction.any():
                return math.inf
            return math.hypot(*geometry.axes.dot(place.direction - direction))

        taken = self._of.values()
        free = [e for e in self._places if e not in taken and now_s - e.heard_s < _MEMORY_S]
        if first:
            free = [each for each in free if each.heard_blocks >= _SETTLING_BLOCKS]
        nearest = min(free, key=distance, default=None)
        if nearest and distance(nearest) < _SAME_PLACE:
            if first:
                self._places.remove(first)
            return nearest
        if first:
            return first
        if len(self._places) >= _MOST_PLACES:
            idle = (each for each in self._places if each not in taken)
            self._places.remove(min(idle, key=lambda each: each.heard_s))
        self._made += 1
        self._places.append(Place(self._made, direction, now_s))
        return self._places[-1]
