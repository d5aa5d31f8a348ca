"""Cut each track's class activity into events: one kind of sound, with its own onset and end."""

import math
from collections import deque
from dataclasses import dataclass

import numpy as np

from edge.events.detection import Detection, FrameClock
from edge.events.message import ALARMS, EndedBy
from edge.events.onset import onset_index
from edge.frontend.settings import BLOCK_FRAMES, level_db
from edge.inference.manifest import UNKNOWN, ModelDescription
from edge.localize.track import Track

_OTHER = -1  # The output for a sound of no class.
_HISTORY_BLOCKS = 48  # An onset is looked for this far back.
_GOING_ON = 0.25  # The activity that keeps an event open. Lower splits less, and ends later.
_HOLD_S = 1.3  # Longer bridges more of a sound's pauses, and joins more separate sounds.
_MASKED_HOLD_S = 3.0  # The same while a later sound may be drowning it out.
_SURELY_OTHER, _SURELY_OTHER_BLOCKS = 0.8, 16  # For an unnamed event beside a named one.
_BESIDE_ANOTHER = 0.6  # A second name on a track needs this, or one sound often gets two.
# A name is for an open event's own sound if it begins with that. So it is if it begins soon after,
# and the network was not sure of the event, or the event has no name and is not much fainter.
_SAME_ONSET_S, _YOUNG_S, _SURE, _LOUDER = 0.5, 2.5, 0.75, 4.0
_BACKGROUND_S = 120.0
_STILL_COSINE = math.cos(math.radians(20))  # A sound that turns further is not background.
_SOUNDING_BLOCKS = 4  # A track that is dropped sooner after it was heard has not fallen silent.


@dataclass(eq=False)
class _Event:
    output: int
    onset_frame: int
    offset_frame: int
    direction: np.ndarray
    still_at: np.ndarray
    still_since_frame: int
    direction_sd_deg: float | None = None
    confidence: float = 0.0
    loudest_power: float = 1e-12
    loudest_earlier_power: float = 1e-12  # Among the blocks that have left the history.


@dataclass(slots=True)
class _Moment:
    """One block of a track. Its power counts towards the level of one event."""

    start_frame: int
    power: float
    activity: np.ndarray
    owner: _Event | None = None


class Segmenter:
    def __init__(self, description: ModelDescription, clock: FrameClock) -> None:
        self._description, self._clock = description, clock
        self._tracks: dict[Track, _TrackEvents] = {}

    @property
    def background_tracks(self) -> list[Track]:
        """Those that hold nothing but a steady unnamed sound which has been reported."""
        return [
            track for track, each in self._tracks.items() if each.is_background and not each.open
        ]

    def reset(self) -> None:
        self._tracks.clear()

    def update(self, activities: dict[Track, np.ndarray], end_frame: int) -> list[Detection]:
        """The open events after one more block, and those that ended in it."""
        detections: list[Detection] = []
        for track in [track for track in self._tracks if track not in activities]:
            detections += self._tracks.pop(track).close()
        for track, activity in activities.items():
            if track not in self._tracks:
                self._tracks[track] = _TrackEvents(track, self._description, self._clock)
            detections += self._tracks[track].update(activity, end_frame)
        return detections

    def settle(self, activities: dict[Track, np.ndarray]) -> list[Detection]:
        """The open events, given the classifier's last word."""
        return [
            detection
            for track, events in self._tracks.items()
            for detection in events.settle(activities.get(track))
        ]


class _TrackEvents:
    """The state machine for one track. `open` is in order of onset."""

    def __init__(self, track: Track, description: ModelDescription, clock: FrameClock) -> None:
        self._track, self._clock, self._front_end = track, clock, description.front_end
        self._labels = (*description.classes, UNKNOWN)
        self._thresholds = np.array([*description.track_thresholds, np.inf])
        self._history: deque[_Moment] = deque()
        self._activity, self._active, self._likeliest = np.empty(0), list[int](), 0.0
        self._other_blocks = 0
        self._offsets: dict[int, int] = {}  # By output, where its last event ended.
        self.open: list[_Event] = []
        self.is_background = False
        self._start(_OTHER, track.onset_frame)

    def update(self, activity: np.ndarray, end_frame: int) -> list[Detection]:
        track = self._track
        self._history.append(_Moment(end_frame - BLOCK_FRAMES, track.power, activity))
        if len(self._history) > _HISTORY_BLOCKS and (oldest := self._history.popleft()).owner:
            oldest.owner.loudest_earlier_power = max(
                oldest.owner.loudest_earlier_power, oldest.power
            )
        self._read(activity)
        ended: list[Detection] = []
        if not track.silent_blocks:
            ended = self._hear(end_frame)
        return ended + [self._detection(event) for event in self.open]

    def settle(self, activity: np.ndarray | None) -> list[Detection]:
        if activity is not None:
            self._history[-1].activity = activity
            self._read(activity)
        return [self._detection(event) for event in self.open]

    def close(self) -> list[Detection]:
        goes_on = self._track.silent_blocks < _SOUNDING_BLOCKS
        return [self._detection(e, "background" if goes_on else "silence") for e in self.open]

    def _read(self, activity: np.ndarray) -> None:
        """Give a name for each class that has newly passed its threshold."""
        if activity is self._activity:
            return
        self._activity, self._likeliest = activity, float(activity[:_OTHER].max())
        self._active = (activity >= self._thresholds).nonzero()[0].tolist()
        for output in self._active:
            is_clear = activity[output] >= min(self._likeliest, _BESIDE_ANOTHER)
            if is_clear and all(event.output != output for event in self.open):
                self._name(output)
        for event in self.open:
            if event.output == _OTHER:
                event.confidence = 1 - self._likeliest
            else:
                event.confidence = max(event.confidence, float(activity[event.output]))

    def _hear(self, end_frame: int) -> list[Detection]:
        """The track is sounding: carry on the events that it is the sound of, and end the rest."""
        ended, moment = [], self._history[-1]
        for event in list(self.open):
            if self._goes_on(event):
                self._extend(event)
                moment.owner = event
                still_s = self._seconds(end_frame - event.still_since_frame)
                if event.output == _OTHER and still_s >= _BACKGROUND_S:
                    self.is_background = True
                    ended.append(self._end(event, "background"))
            else:
                hold_s = _HOLD_S if event is self.open[-1] else _MASKED_HOLD_S
                if self._seconds(end_frame - event.offset_frame) > hold_s:
                    ended.append(self._end(event, "silence"))
        if moment.owner:
            moment.owner.loudest_power = max(moment.owner.loudest_power, moment.power)
        self._other_blocks = self._other_blocks + 1 if self._activity[_OTHER] > _SURELY_OTHER else 0
        has_other = self.is_background or any(event.output == _OTHER for event in self.open)
        if not has_other and (not self.open or self._other_blocks >= _SURELY_OTHER_BLOCKS):
            self._start(_OTHER, self._onset_frame(_OTHER))
        return ended

    def _goes_on(self, event: _Event) -> bool:
        if event.output == _OTHER and len(self.open) == 1:
            return True
        return event.output in self._active or self._activity[event.output] >= _GOING_ON

    def _name(self, output: int) -> None:
        """One sound keeps one event, under its likeliest name.

        But an alarm is always told, and its name stands, since someone may have acted on it.
        """
        onset_frame = self._onset_frame(output)
        same = next((e for e in reversed(self.open) if self._is_same_sound(e, onset_frame)), None)
        if same and self._may_be_renamed(same, output):
            same.output, same.confidence, self._other_blocks = output, 0.0, 0
        elif self._labels[output] in ALARMS or (not same and self._stands_alone(output)):
            self._start(output, onset_frame)

    def _stands_alone(self, output: int) -> bool:
        is_first = all(event.output == _OTHER for event in self.open)
        return is_first or self._activity[output] >= _BESIDE_ANOTHER

    def _may_be_renamed(self, event: _Event, output: int) -> bool:
        is_likelier = self._activity[output] > self._activity[event.output]
        return event.output == _OTHER or (is_likelier and self._labels[event.output] not in ALARMS)

    def _is_same_sound(self, event: _Event, onset_frame: int) -> bool:
        later_s = self._seconds(onset_frame - event.onset_frame)
        if abs(later_s) <= _SAME_ONSET_S:
            return True
        if later_s > _YOUNG_S:
            return False
        before, since, sureness = event.loudest_earlier_power, 0.0, 0.0
        for moment in self._history:
            if moment.start_frame >= onset_frame:
                since = max(since, moment.power)
            elif moment.owner is event:
                before = max(before, moment.power)
                sureness = max(sureness, moment.activity[event.output])
        return sureness < _SURE or (event.output == _OTHER and since < _LOUDER * before)

    def _onset_frame(self, output: int) -> int:
        since = self._offsets.get(output, 0)
        moments = [each for each in self._history if each.start_frame >= since]
        index = onset_index([e.power for e in moments], [e.activity[output] for e in moments])
        return min(moments[index].start_frame, self._track.offset_frame - BLOCK_FRAMES)

    def _start(self, output: int, onset_frame: int) -> None:
        direction = self._track.reported
        event = _Event(output, onset_frame, onset_frame, direction, direction, onset_frame)
        self._extend(event)
        self.open.append(event)
        if not self._history:
            event.loudest_power = event.loudest_earlier_power = self._track.loudest_power
            return
        # What sounded since its onset was this sound, and not the one that had been open.
        for moment in self._history:
            if moment.start_frame >= onset_frame:
                moment.owner = event
        for each in self.open:
            powers = [moment.power for moment in self._history if moment.owner is each]
            each.loudest_power = max([each.loudest_earlier_power, *powers])

    def _extend(self, event: _Event) -> None:
        track = self._track
        event.offset_frame, event.direction = track.offset_frame, track.reported
        event.direction_sd_deg = track.direction_sd_deg
        if event.output == _OTHER and event.direction.dot(event.still_at) < _STILL_COSINE:
            event.still_at, event.still_since_frame = event.direction, event.offset_frame

    def _end(self, event: _Event, cause: EndedBy) -> Detection:
        self.open.remove(event)
        self._offsets[event.output] = min(event.offset_frame, self._history[-1].start_frame)
        return self._detection(event, cause)

    def _seconds(self, frames: int) -> float:
        return frames * self._front_end.hop_s

    def _detection(self, event: _Event, ended_by: EndedBy | None = None) -> Detection:
        return Detection(
            key=event,
            label=self._labels[event.output],
            confidence=event.confidence,
            direction=event.direction,
            level_db=level_db(event.loudest_power, self._front_end),
            onset_s=self._clock(event.onset_frame),
            last_heard_s=self._clock(event.offset_frame),
            track=self._track,
            is_located=self._track.is_located,
            direction_sd_deg=event.direction_sd_deg,
            ended_by=ended_by,
        )
