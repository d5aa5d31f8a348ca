"""An array: where the microphones are, and which channels of the stream they feed."""

import math
from itertools import combinations
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, model_validator

from firmware_config.errors import EdgeError
from firmware_config.toml_file import Version1

MOST_MICROPHONES = 16
MOST_CHANNELS = 64
_WIDEST_M = 2.0
_CLOSEST_M = 0.002
GAIN_RANGE = (0.1, 10.0)


class MixerControl(BaseModel):
    """One of a card's capture controls, named as `amixer scontrols` lists it."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    control: str = Field(pattern=r"^[ -~]+$")
    index: int = Field(0, ge=0, le=255)
    volume_percent: int = Field(ge=0, le=100)


class Array(BaseModel):
    """Metres, with x to the front, y to the left and z up. Channels count from 0."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    version: Version1 = 1
    name: str = "array"
    positions_m: tuple[tuple[float, float, float], ...] = Field((), max_length=MOST_MICROPHONES)
    channels: tuple[NonNegativeInt, ...] | None = None
    stream_channels: int | None = Field(None, ge=1, le=MOST_CHANNELS)
    gains: tuple[float, ...] | None = None  # Each microphone's samples are multiplied by its gain.
    sphere_radius_m: float | None = Field(None, gt=0, le=_WIDEST_M / 2)
    ambisonics: Literal["ambix", "fuma"] | None = None
    stream_hint: str = ""  # What to do when the stream has another number of channels.
    mixer: tuple[MixerControl, ...] = ()  # Switched on and set each time that a card is opened.

    @model_validator(mode="after")
    def _has_a_real_shape(self) -> "Array":
        if bool(self.positions_m) == bool(self.ambisonics):
            raise ValueError("give either positions_m, one [x, y, z] a microphone, or ambisonics")
        for (i, a), (j, b) in combinations(enumerate(self.positions_m), 2):
            apart = f"microphones {i} and {j} are {math.dist(a, b):.3g} m apart"
            if math.dist(a, b) > _WIDEST_M:
                raise ValueError(
                    f"{apart}, and the limit is {_WIDEST_M:g} m; positions_m is in metres, not "
                    "millimetres or centimetres, so write 32 mm as 0.032"
                )
            if math.dist(a, b) < _CLOSEST_M:
                raise ValueError(f"{apart}; give each its own position, in metres")
        radius = self.sphere_radius_m
        if radius and self.ambisonics:
            raise ValueError("sphere_radius_m does not apply to ambisonics; remove it")
        if radius and any(abs(math.hypot(*p) / radius - 1) > 0.25 for p in self.positions_m):
            raise ValueError("with sphere_radius_m, positions_m must lie on that sphere about 0")
        return self

    @model_validator(mode="after")
    def _fits_its_stream(self) -> "Array":
        for key, values in (("channels", self.channels), ("gains", self.gains)):
            if values is not None and len(values) != self.microphones:
                raise ValueError(
                    f"{key} needs one entry for each of {self.microphones} microphones"
                )
        if len(set(self.channel_map)) < self.microphones:
            raise ValueError("channels names a channel twice; give each microphone its own")
        if max(self.channel_map) >= (count := self.stream_channels or MOST_CHANNELS):
            raise ValueError(f"channel {max(self.channel_map)} is not among {count}; count from 0")
        least, most = GAIN_RANGE
        if any(not least <= abs(gain) <= most for gain in self.gains or ()):
            raise ValueError(f"gains are factors from {least} to {most:g}, or minus that; not dB")
        return self

    @property
    def microphones(self) -> int:
        return 4 if self.ambisonics else len(self.positions_m)

    @property
    def channel_map(self) -> tuple[int, ...]:
        return self.channels or tuple(range(self.microphones))

    @property
    def wanted_channels(self) -> int:
        """The number of channels to ask a sound card for."""
        return self.stream_channels or max(self.channel_map) + 1

    def check_stream(self, channels: int, source: str) -> None:
        open_ended = self.channels is not None and self.stream_channels is None
        if channels == self.wanted_channels or (open_ended and channels > self.wanted_channels):
            return
        hint = self.stream_hint or "check --array, or list the microphones' channels in its file"
        raise EdgeError(
            f"{source}: has {channels} channel{'s' * (channels != 1)}, but array {self.name!r} "
            f"needs {'at least ' * open_ended}{self.wanted_channels}; {hint}"
        )
