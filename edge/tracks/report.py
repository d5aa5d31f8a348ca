"""Each block's tracks, under their places' ids. docs/clips-and-tracks.md describes the fields."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, TypedDict

import numpy as np

from edge.events.detection import Detection
from edge.inference.manifest import UNKNOWN
from edge.localize.track import Track
from edge.tracks.places import Places
from firmware_config.geometry import Geometry

# A block's share in a track's activity. More follows turns sooner, and flickers more in words.
_RISE, _FALL = 0.7, 0.3
_PEAK_FALL = 0.97  # A block. Slower tells echo from sound better, and takes a soft word for echo.
_FULLY_ACTIVE = 0.1  # Of its peak power. Less counts more of its echo as activity.
_SILENT = 0.05  # A track less active than this is listed only if none is more so.


class TrackState(TypedDict):
    id: int
    azimuth: float | None
    elevation: float | None
    activity: float
    label: str


class Tracks(TypedDict):
    t: float
    tracks: list[TrackState]  # The most active first.


class TrackAudio(NamedTuple):
    id: int
    start_s: float  # Of stream.
    samples: np.ndarray  # float32, mono, at the model's rate, with full scale at 1.


class _Activity:
    """How far a track is sounding now, judged against its own recent peak."""

    def __init__(self) -> None:
        self._peak_power = self.value = 0.0

    def update(self, power: float) -> None:
        self._peak_power = max(power, self._peak_power * _PEAK_FALL)
        now = min(1.0, power / (self._peak_power * _FULLY_ACTIVE)) ** 0.5 if power else 0.0
        self.value += (now - self.value) * (_RISE if now > self.value else _FALL)


class TrackReport:
    """`blocks` and `audio` gather until `clear`."""

    def __init__(self, rate_hz: int) -> None:
        self._rate_hz = rate_hz
        self.reset()

    def reset(self) -> None:
        self._places = Places()
        self._activities: dict[Track, _Activity] = {}
        self.clear()

    def clear(self) -> None:
        self.blocks: list[Tracks] = []
        self.audio: list[TrackAudio] = []

    def add_block(
        self,
        tracks: Sequence[Track],
        detections: Sequence[Detection],
        geometry: Geometry,
        now_s: float,
    ) -> None:
        self._place_of = self._places.update(tracks, geometry, now_s)
        self._activities = {each: self._activities.get(each) or _Activity() for each in tracks}
        # Of several names, the one that was heard last.
        by_recency = sorted(detections, key=lambda each: (each.last_heard_s, each.onset_s))
        labels = {each.track: each.label for each in by_recency if each.label != UNKNOWN}
        states: list[TrackState] = []
        for track, activity in self._activities.items():
            activity.update(track.power)
            angles = geometry.angles_deg(track.reported) if track.is_located else (None, None)
            azimuth, elevation = (None if each is None else round(each, 1) for each in angles)
            states.append(
                {
                    "id": self._place_of[track].id,
                    "azimuth": -180.0 if azimuth == 180 else azimuth,
                    "elevation": elevation,
                    "activity": round(activity.value, 2),
                    "label": labels.get(track, UNKNOWN),
                }
            )
        states.sort(key=lambda each: -each["activity"])
        listed = states[:1] + [each for each in states[1:] if each["activity"] >= _SILENT]
        self.blocks.append({"t": round(now_s, 3), "tracks": listed})

    def add_audio(self, audio: Mapping[Track, np.ndarray], end_s: float) -> None:
        """After the same block's `add_block`. No moment of a place is given twice."""
        for track, samples in audio.items():
            place = self._place_of[track]
            count = min(len(samples), round((end_s - max(place.audio_end_s, 0)) * self._rate_hz))
            place.audio_end_s = end_s
            self.audio.append(TrackAudio(place.id, end_s - count / self._rate_hz, samples[-count:]))
