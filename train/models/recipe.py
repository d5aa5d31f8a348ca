"""Every setting of an fixed-array model, and the papers' choices for them."""

from collections.abc import Mapping
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from edge.frontend.settings import FrontEndSettings
from edge.inference.fixed_array import Input
from firmware_config.errors import EdgeError, describe

_IN_BANDS = {"log_mel", "gcc_phat", "intensity"}


class Recipe(BaseModel):
    """The defaults are TDCAM's. docs/papers.md says what each does."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    sample_rate_hz: int = 32000
    fft_samples: int = 1024
    hop_samples: int = 320
    mel_bands: int = Field(96, ge=16)
    inputs: tuple[Input, ...] = ()  # By default log-mel, with GCC-PHAT or intensity.

    trunk: Literal["vgg", "crnn"] = "vgg"
    width: int = Field(64, ge=2, le=256)
    attention: bool = True
    convolutions: int = Field(2, ge=1, le=3)
    residual_blocks: int = Field(0, ge=0, le=32)
    gru_layers: int = Field(2, ge=0, le=8)
    gru_units: int = Field(256, ge=1, le=2048)
    dense_units: int = Field(0, ge=0, le=4096)
    dropout: float = Field(0, ge=0, lt=1)
    head: Literal["classes", "regression", "azimuth", "elevation", "joint"] = "classes"
    cells: tuple[tuple[int, int], ...] = ()  # (azimuth, elevation), taken from the data.

    two_stages: bool = True
    gamma: float = Field(0.2, gt=0, lt=1)
    wrap: bool = True
    squared_error: bool = False
    masks: bool = True
    segment_frames: int = Field(200, ge=16, le=6000)
    batch: int = Field(64, ge=1, le=4096)
    epochs: float = Field(80, gt=0)
    learning_rate: float = Field(1e-3, gt=0)
    decay_after: int | None = 23000  # Steps. Then the rate falls by a tenth every 2000.
    cool_down: bool | None = None  # By default only under a time budget.
    patience: int | None = Field(None, ge=1)
    mixed_precision: bool | None = None  # By default on a GPU.

    @model_validator(mode="after")
    def _parts_fit_together(self) -> "Recipe":
        if len({name in _IN_BANDS for name in self.inputs}) > 1:
            raise ValueError("inputs mixes mel bands with FFT bins, which cannot be stacked")
        if self.trunk == "vgg" and self.residual_blocks:
            raise ValueError("residual_blocks needs trunk=crnn")
        return self

    @property
    def front_end(self) -> FrontEndSettings:
        shared = self.model_dump(include=set(FrontEndSettings.model_fields))
        return FrontEndSettings(**shared, floor_db=-100)

    @property
    def frames_per_output(self) -> int:
        return 16 if self.trunk == "vgg" else 1


_CRNN = {"trunk": "crnn", "two_stages": False, "masks": False, "decay_after": None}
PRESETS: dict[str, dict[str, Any]] = {
    "tdcam": {},
    "two-stage": {"attention": False, "gru_layers": 1, "masks": False},
    "seldnet": _CRNN
    | {"sample_rate_hz": 48000, "fft_samples": 2048, "hop_samples": 960}
    | {"inputs": ("magnitude", "phase"), "convolutions": 3, "attention": False}
    | {"gru_units": 128, "dense_units": 128, "gamma": 50 / 51, "squared_error": True}
    | {"segment_frames": 128, "batch": 16, "epochs": 50},
    "ssl-rc": _CRNN
    | {"sample_rate_hz": 48000, "hop_samples": 512, "mel_bands": 64, "residual_blocks": 5}
    | {"gru_units": 64, "dense_units": 128, "dropout": 0.05, "head": "regression"}
    | {"segment_frames": 192, "batch": 16, "epochs": 500, "patience": 30},
}


def make_recipe(model: str, changes: Mapping[str, Any]) -> Recipe:
    try:
        recipe = Recipe(**PRESETS[model] | dict(changes))
        recipe.front_end  # noqa: B018 (It has checks of its own.)
    except ValidationError as error:
        raise EdgeError(f"--set: {describe(error, Recipe)}") from error
    return recipe
