"""Devices' messages in, positions out. It has no network and no clock of its own."""

import logging
from dataclasses import dataclass, field

from pydantic import ValidationError

from edge.hub.event import Event
from edge.hub.fleet import Fleet
from edge.hub.hypotheses import LASTING_S
from edge.hub.incoming import DeviceStatus, EventMessage
from edge.hub.locator import Locator
from edge.hub.position import Position
from edge.hub.store import Store
from edge.publish.stdout import printable
from firmware_config.errors import describe
from firmware_config.geometry import SPEED_OF_SOUND_M_S

log = logging.getLogger(__name__)

TOPICS = ("edge/+/status", "edge/+/availability", "edge/+/events")
# For the devices that a sound reaches later. Longer gives fewer ghosts, and later positions.
WAIT_S = 0.7
_MOST_AT_ONCE = 500
_MOST_RECALLED = 1000
_LOGGED_FAULTS = 10


@dataclass
class Counters:
    messages: int = 0
    malformed: int = 0
    repeats: int = 0
    positions: int = 0


@dataclass
class News:
    devices: set[str] = field(default_factory=set)  # Those that have changed or heard a sound.
    events: list[Event] = field(default_factory=list)
    positions: list[Position] = field(default_factory=list)


class Hub:
    """`now_s` is by any clock that never steps."""

    def __init__(
        self, store: Store, now_s: float, speed_of_sound_m_s: float = SPEED_OF_SOUND_M_S
    ) -> None:
        self._store, self.fleet, self.counters = store, Fleet(store.statuses()), Counters()
        self._locator = Locator(self.fleet, store, speed_of_sound_m_s)
        self._news = News(set(self.fleet.devices))
        self._logged_faults: set[tuple[str, str]] = set()
        store.postpone_pending(now_s + WAIT_S)

    def receive(self, topic: str, payload: bytes, now_s: float) -> None:
        _, device, leaf = topic.split("/")
        self.counters.messages += 1
        try:
            if leaf == "events":
                self._take_event(device, EventMessage.model_validate_json(payload), now_s)
            elif leaf == "availability":
                self._take_availability(device, payload != b"offline")
            elif payload:
                self._take_status(device, DeviceStatus.model_validate_json(payload), now_s)
            else:  # Its retained status has been deleted.
                self.fleet.remove(device)
                self._store.forget_device(device)
                self._news.devices.add(device)
        except ValidationError as error:
            self.counters.malformed += 1
            if self.counters.malformed <= _LOGGED_FAULTS:
                log.warning("%s", printable(f"{topic}: skipped; {describe(error, EventMessage)}"))

    def step(self, now_s: float) -> News:
        """Locate what has waited long enough, and hand over the news since the last step."""
        news, self._news = self._news, News()
        for device, event_id, moment_s in self._store.pop_pending(now_s, _MOST_AT_ONCE):
            if not (event := self._store.event(device, event_id)):
                continue
            is_used = event.position and event.used_seq == event.seq
            if not event.has_waited:
                event.has_waited = True
                self._store.save_event(event)
            if is_used and not (event.is_moving and moment_s <= event.heard_s):
                continue
            if position := self._locator.locate(event, min(moment_s, event.until_s)):
                news.positions.append(position)
        self.counters.positions += len(news.positions)
        self._log_setup_faults(news.devices & self.fleet.devices.keys())
        return news

    def _log_setup_faults(self, names: set[str]) -> None:
        for name in sorted(names):
            for fault in self.fleet.devices[name].setup_faults:
                if (name, fault) not in self._logged_faults:
                    self._logged_faults.add((name, fault))
                    log.warning("%s: %s", printable(name), fault)

    def _take_event(self, device: str, message: EventMessage, now_s: float) -> None:
        event = self._store.event(device, message.id)
        if event and message.seq <= event.seq:
            self.counters.repeats += 1
            return
        event = event or Event(device, message.id, message.time.timestamp())
        went_on = event.until_s > event.heard_s
        event.take(message)
        self._store.save_event(event)
        if event.trail:
            self._news.events.append(event)
            self._news.devices.add(device)
            self._store.add_pending(now_s + WAIT_S, event, event.heard_s)
            if event.until_s > event.heard_s and not went_on:
                # If it lasts, it can be matched with one that another device heard begin earlier.
                self._store.add_pending(
                    now_s + WAIT_S + LASTING_S, event, event.heard_s + LASTING_S
                )

    def _take_status(self, name: str, status: DeviceStatus, now_s: float) -> None:
        device, had_place = self.fleet.devices.get(name), self.fleet.place(name)
        if device and status.mirror_axis_deg is None and status.state == "no_audio":
            # It cannot tell until its card opens, but its backlog was heard by the same array.
            status = status.model_copy(update={"mirror_axis_deg": device.status.mirror_axis_deg})
        if device and device.status == status:
            return
        self.fleet.update(name, status)
        self._news.devices.add(name)
        self._store.save_status(name, status)
        if self.fleet.place(name) and not had_place:  # Its events may have come first.
            for event in list(self._store.latest_events(name, _MOST_RECALLED))[::-1]:
                self._store.add_pending(now_s + WAIT_S, event, event.heard_s)

    def _take_availability(self, name: str, is_online: bool) -> None:
        if device := self.fleet.devices.get(name):
            device.is_online = is_online
            self._news.devices.add(name)
        if not is_online:
            self._store.cut_off(name)
