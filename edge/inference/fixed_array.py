"""The part of a manifest that only a fixed-array model has."""

from typing import Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, model_validator

from edge.frontend.settings import BLOCK_FRAMES
from firmware_config.array import Array
from firmware_config.errors import EdgeError

Input = Literal[
    "log_mel",
    "gcc_phat",
    "intensity",
    "magnitude",
    "phase",
    "real",
    "imaginary",
    "compressed_magnitude",
    "phase_difference",
    "cross_spectrum",
    "band_directions",
]
Angle = Literal["azimuth", "elevation"]
_SAME_PLACE_M = 0.002  # A measured array file of the same board passes.


def same_geometry(first: Array, second: Array) -> bool:
    """Channels and gains may differ, since the front end undoes both."""
    kinds = {(a.ambisonics, a.microphones, bool(a.sphere_radius_m)) for a in (first, second)}
    if len(kinds) > 1 or first.ambisonics:
        return len(kinds) == 1
    moved_m = np.subtract(first.positions_m, second.positions_m)
    return bool(np.linalg.norm(moved_m - moved_m.mean(axis=0), axis=1).max() <= _SAME_PLACE_M)


class Standardisation(BaseModel):
    """Each is (channels, bands)."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    mean: tuple[tuple[float, ...], ...] = Field(min_length=1)
    deviation: tuple[tuple[PositiveFloat, ...], ...]

    @model_validator(mode="after")
    def _have_one_shape(self) -> "Standardisation":
        if np.shape(self.mean) != np.shape(self.deviation):
            raise ValueError("mean and deviation differ in shape")
        return self


class FixedArray(BaseModel):
    """The network sees `window_frames` every `hop_frames`.

    Its output is (steps, tracks, 4): a track's activity, then that times its unit direction.
    A track is a class; a model that names nothing has one, which is always active.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    array: Array
    inputs: tuple[Input, ...]
    window_frames: int = Field(ge=1)
    hop_frames: int = Field(ge=1)
    lookahead_frames: int = Field(ge=0)  # The end of a window is context, and is not reported.
    frames_per_output: int = Field(ge=1)
    blind_to: Angle | None = None
    refine: bool = False  # Whether each direction is then moved to where its own bands point.
    standardisation: Standardisation

    @model_validator(mode="after")
    def _windows_tile_the_stream(self) -> "FixedArray":
        lengths = (self.window_frames, self.hop_frames, self.lookahead_frames)
        if any(each % self.decision_frames for each in lengths):
            raise ValueError(
                f"window, hop and look-ahead must be multiples of {self.decision_frames} frames"
            )
        if self.hop_frames + self.lookahead_frames > self.window_frames:
            raise ValueError("hop_frames and lookahead_frames add up to more than window_frames")
        return self

    @property
    def decision_frames(self) -> int:
        return max(self.frames_per_output, BLOCK_FRAMES)

    def check_array(self, array: Array) -> None:
        if not same_geometry(self.array, array):
            raise EdgeError(
                f"the model was trained for array {self.array.name!r}, and {array.name!r} has "
                "another geometry; use a causal model, which works on any array, or make scenes "
                "for this array with edge-synth and train again"
            )
