"""The devices that the hub knows of, and which of them are within earshot of each other."""

from dataclasses import dataclass, field

import numpy as np

from edge.hub.geodesy import LocalFrame
from edge.hub.incoming import DeviceStatus
from edge.hub.survey import Survey
from edge.hub.triangulation import EARSHOT_M

_NEIGHBOURS = 12  # The nearest hear a sound first. More cost time, and bring chance crossings.
_ACROSS_THE_FRONT_DEG = 90.0
_BADLY_SURVEYED_DEG = 3.0  # Less finds a wrong heading sooner, and blames more good ones.


@dataclass(slots=True)
class Device:
    status: DeviceStatus
    is_online: bool = True
    survey: Survey = field(default_factory=Survey)

    @property
    def place(self) -> tuple[float, float] | None:
        latitude, longitude = self.status.latitude, self.status.longitude
        return None if latitude is None or longitude is None else (latitude, longitude)

    @property
    def setup_faults(self) -> list[str]:
        """What keeps the hub from making full use of it."""
        faults = []
        if not self.place or self.status.heading_deg is None:
            faults.append("it is not used; set its latitude, longitude and heading_deg")
        if self.status.clock_synchronised is False:
            faults.append("its clock is not synchronised, so it needs two more devices; set up NTP")
        if self.survey.sd_deg > _BADLY_SURVEYED_DEG:
            faults.append("its rays miss its neighbours'; check their headings and places")
        return faults

    def bearings_deg(self, bearing_deg: float, ambiguity: str) -> tuple[float, ...]:
        """A bearing, and its mirror image if the array cannot tell the two apart."""
        axis_deg = self.status.mirror_axis_deg
        if axis_deg is None and ambiguity == "cone":
            axis_deg = _ACROSS_THE_FRONT_DEG
        if axis_deg is None or ambiguity == "none":
            return (bearing_deg,)
        return bearing_deg, 2 * ((self.status.heading_deg or 0) - axis_deg) - bearing_deg


class Fleet:
    def __init__(self, statuses: dict[str, DeviceStatus]) -> None:
        self.devices = {name: Device(status) for name, status in statuses.items()}
        self._placed: list[str] = []
        self._searched: set[str] = set()
        self._neighbours: dict[str, dict[str, float]] = {}

    def update(self, name: str, status: DeviceStatus) -> None:
        device = self.devices.setdefault(name, Device(DeviceStatus()))
        place, heading_deg, device.status = device.place, device.status.heading_deg, status
        if (device.place, status.heading_deg) != (place, heading_deg):
            device.survey = Survey()
        if device.place != place:
            self._forget_layout()

    def remove(self, name: str) -> None:
        if self.devices.pop(name, None):
            self._forget_layout()

    def place(self, name: str) -> tuple[float, float] | None:
        return self.devices[name].place if name in self.devices else None

    def neighbours(self, name: str) -> dict[str, float]:
        """Those near a device that has a place, itself included, with their distances in metres."""
        if name not in self._searched:
            if not self._placed:
                self._placed = [each for each in self.devices if self.place(each)]
                self._places = np.array([self.place(each) for each in self._placed]).T
            frame = LocalFrame(*self._places[:, self._placed.index(name)])
            distances_m = np.hypot(*frame.to_metres(*self._places))
            for index in np.argsort(distances_m)[: _NEIGHBOURS + 1]:
                other, distance_m = self._placed[index], float(distances_m[index])
                if distance_m < 2 * EARSHOT_M:
                    # Both ways, as either may be the later to tell of a sound.
                    self._neighbours.setdefault(name, {})[other] = distance_m
                    self._neighbours.setdefault(other, {})[name] = distance_m
            self._searched.add(name)
        return self._neighbours[name]

    def _forget_layout(self) -> None:
        self._placed, self._searched, self._neighbours = [], set(), {}
