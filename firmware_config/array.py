"""The array file: where the microphones are, and which channels of the stream they feed."""

from typing import Literal

from pydantic import BaseModel, ConfigDict


class Array(BaseModel):
    """Metres, with x to the front, y to the left and z up. Channels count from 0."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    version: Literal[1] = 1
    name: str = "array"
    positions_m: tuple[tuple[float, float, float], ...] = ()
    channels: tuple[int, ...] | None = None
    stream_channels: int | None = None
    gains: tuple[float, ...] | None = None
    sphere_radius_m: float | None = None
    ambisonics: Literal["ambix", "fuma"] | None = None

    @property
    def microphones(self) -> int:
        return 4 if self.ambisonics else len(self.positions_m)
