"""Keep each track's latest audio, and cut an event's clip from it when the event ends."""

from collections import deque
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from edge.events.detection import Detection
from edge.events.message import Message
from edge.inference.manifest import ModelDescription
from edge.localize.track import Track
from edge.separate.separator import LEAD_S

SPEECH = "speech"
_RECENT_S = 8.0  # More than the lead, and the longest that an event starts after its onset.
_TAIL_S = 0.3  # Kept after the offset, for the sound's decay.
_SPEECH_ACTIVITY = 0.3  # Lower heeds the model's doubts, and spoils more clips.


class Clip(NamedTuple):
    samples: np.ndarray
    rate_hz: int
    speech_s: list[float]  # When, from its start, the model heard speech from any direction.


class ClipStore(Protocol):
    longest_s: float

    def save(self, clip: Clip, end: Message) -> str | None:
        """The name for the `end` message, or None if the clip is not kept."""


class _Piece(NamedTuple):
    end_s: float
    samples: np.ndarray
    has_speech: bool


class ClipRecorder:
    def __init__(self, store: ClipStore, description: ModelDescription) -> None:
        self._store, self._rate_hz = store, description.front_end.sample_rate_hz
        self._speech = [n for n, name in enumerate(description.classes) if name.lower() == SPEECH]
        self.reset()

    def reset(self) -> None:
        self._recent: dict[Any, deque[_Piece]] = {}
        self._events: dict[object, list[_Piece]] = {}
        self._last_events = self._events

    def add_block(
        self,
        audio: Mapping[Track, np.ndarray],
        activities: Mapping[Track, np.ndarray],
        detections: Sequence[Detection],
        end_s: float,
    ) -> None:
        """Before the block's messages. An event that ends in them is in this block or the last."""
        has_speech = any(
            each[index] > _SPEECH_ACTIVITY for each in activities.values() for index in self._speech
        )
        self._recent = {track: self._recent.get(track, deque()) for track in audio}
        for track, recent in self._recent.items():
            recent.append(_Piece(end_s, audio[track], has_speech))
            if recent[0].end_s < end_s - _RECENT_S:
                recent.popleft()
        self._last_events, self._events = self._events, {}
        for event in detections:
            latest: Sequence[_Piece] = self._recent.get(event.track, ())
            if (pieces := self._last_events.get(event.key)) is None:
                pieces = list(latest)
            elif latest and end_s < event.onset_s + self._store.longest_s:
                pieces.append(latest[-1])
            self._events[event.key] = pieces

    def save(self, detection: Detection, end: Message) -> str | None:
        pieces = self._events.get(detection.key) or self._last_events[detection.key]
        samples = np.concatenate([each.samples for each in pieces])
        first_s = pieces[-1].end_s - len(samples) / self._rate_hz
        start_s = max(detection.onset_s - LEAD_S, first_s)
        length_s = min(detection.last_heard_s + _TAIL_S - start_s, self._store.longest_s)
        samples = samples[round((start_s - first_s) * self._rate_hz) :]
        speech_s = [each.end_s - start_s for each in pieces if each.has_speech]
        clip = Clip(samples[: round(length_s * self._rate_hz)], self._rate_hz, speech_s)
        return self._store.save(clip, end)
