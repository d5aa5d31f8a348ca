"""What the hub reads of a device's messages. Other fields are ignored."""

from datetime import datetime, timezone
from typing import Annotated, Literal

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field

from edge.events.message import Phase
from firmware_config.geometry import Ambiguity

_Name = Annotated[str, Field(min_length=1, max_length=200)]
_Angle = Annotated[float, Field(ge=-360, le=360)]
_StreamSeconds = Annotated[float, Field(ge=0, le=1e10)]
_EARLIEST, _LATEST = (datetime(year, 1, 1, tzinfo=timezone.utc) for year in (1900, 9000))


class _Incoming(BaseModel):
    model_config = ConfigDict(frozen=True, strict=True, allow_inf_nan=False)


class EventMessage(_Incoming):
    version: Literal[1] = Field(alias="schema")
    id: _Name
    seq: int = Field(ge=0, lt=2**63)
    phase: Phase
    label: _Name
    confidence: float = Field(ge=0, le=1)
    ambiguity: Ambiguity
    onset: _StreamSeconds
    offset: _StreamSeconds | None = None
    t: _StreamSeconds
    time: AwareDatetime = Field(gt=_EARLIEST, lt=_LATEST)
    bearing: _Angle | None = None
    bearing_sd: float | None = Field(None, ge=0, le=360)

    @property
    def lasted_s(self) -> float:
        """How long the sound is known to have gone on."""
        return max(0, (self.t if self.offset is None else self.offset) - self.onset)


class DeviceStatus(_Incoming):
    latitude: float | None = Field(None, ge=-90, le=90)
    longitude: float | None = Field(None, ge=-180, le=180)
    heading_deg: _Angle | None = None
    mirror_axis_deg: _Angle | None = None
    clock_synchronised: bool | None = None
    state: _Name | None = None
    faults: tuple[str, ...] = ()
