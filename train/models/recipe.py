"""Every setting of a fixed-array model: the papers' choices, and the tuned ones."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from edge.frontend.settings import FrontEndSettings
from edge.inference.fixed_array import Input
from firmware_config.errors import EdgeError, describe

Size = Literal["quarter", "half", "full"]
_IN_BANDS = {"log_mel", "gcc_phat", "intensity", "band_directions"}


class Recipe(BaseModel):
    """docs/papers.md says what each does.

    The defaults are TDCAM's as published, which is also how runs that lack a setting were trained.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    recipe: Literal["paper", "tuned"] = "paper"
    size: Size = "full"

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
    batch_norm: bool = False  # Between the trunk and the GRUs.
    dense_units: int = Field(0, ge=0, le=4096)
    dropout: float = Field(0, ge=0, lt=1)
    head: Literal["classes", "regression", "azimuth", "elevation", "joint"] = "classes"
    cartesian: bool = False
    pair: bool = False  # Two directions that the classes share, in place of one each.
    refine: bool = False  # After the network, from the bands' own directions.
    cells: tuple[tuple[int, int], ...] = ()  # (azimuth, elevation), taken from the data.

    two_stages: bool = True
    # The direction loss's share: in a joint stage, and in each of two.
    gamma: float = Field(0.2, gt=0, lt=1)
    events_gamma: float = Field(0, ge=0, lt=1)
    directions_gamma: float = Field(1, gt=0, le=1)
    wrap: bool = True
    squared_error: bool = False

    masks: bool = True
    swaps: bool = False
    equalise: bool = False
    overlap_share: float = Field(0, ge=0, le=1)
    segment_frames: int = Field(200, ge=16, le=6000)
    crop_frames: int | None = Field(None, ge=16, le=6000)

    batch: int = Field(64, ge=1, le=4096)
    epochs: float | None = Field(80, gt=0)  # None leaves it to the time budget.
    optimiser: Literal["adam", "muon"] = "adam"
    learning_rate: float = Field(1e-3, gt=0)
    events_rate_factor: float = Field(1, gt=0)  # Names bear a higher rate than directions.
    decay_after: int | None = 23000  # Steps. Then the rate falls by a tenth every 2000.
    cool_down: bool | None = None  # By default only under a time budget.
    patience: int | None = Field(None, ge=1)
    mixed_precision: bool | None = None  # By default wherever it is faster.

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
    def both_losses(self) -> bool:
        """Whether each of two stages also learns the other's task."""
        return self.events_gamma > 0 or self.directions_gamma < 1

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


_TUNED: dict[str, Any] = (
    {"batch_norm": True, "cartesian": True, "pair": True, "refine": True}
    | {"gamma": 0.1, "events_gamma": 0.03, "directions_gamma": 0.8}
    | {"swaps": True, "equalise": True, "overlap_share": 0.5, "crop_frames": 96, "batch": 32}
    | {"optimiser": "muon", "learning_rate": 0.004, "events_rate_factor": 2.5}
    | {"decay_after": None, "cool_down": True, "epochs": 60, "patience": None}
)
# The same spectra, without the random phase that all microphones share, and with shorter tails.
_TUNED_INPUTS = {"magnitude": "compressed_magnitude", "phase": "phase_difference"}
_SIZES: dict[tuple[str, Size], dict[str, Any]] = {
    ("vgg", "quarter"): {"width": 16, "gru_units": 64, "mel_bands": 32, "batch": 16},
    ("vgg", "half"): {"width": 32, "gru_units": 128, "mel_bands": 48, "batch": 16},
    ("crnn", "quarter"): {"width": 16, "gru_units": 32, "mel_bands": 32, "crop_frames": 32},
    ("crnn", "half"): {"width": 32, "gru_units": 64, "mel_bands": 48, "crop_frames": 48},
}
_SMALL_RATE_HZ = 16000  # For FFT bins at the smaller sizes, as each bin costs as much as a band.


def make_recipe(
    model: str, changes: Mapping[str, Any], chosen: Mapping[str, Any] | None = None
) -> Recipe:
    """The paper's settings, then the tuned ones, the size's, those `chosen` for this run, and the
    user's `changes`, each over the ones before.
    """
    given = {"recipe": "tuned", **(chosen or {}), **changes}
    asked, settings = _checked(PRESETS[model] | given), dict(PRESETS[model])
    if asked.recipe == "tuned":
        settings |= _TUNED
        given["inputs"] = _tuned_inputs(asked.inputs)
    if asked.size != "full":
        settings |= _SIZES[asked.trunk, asked.size]
        if set(asked.inputs) - _IN_BANDS and not changes.keys() & set(_fewer_bins(asked)):
            settings |= _fewer_bins(asked)
    return _checked(settings | given)


def _fewer_bins(recipe: Recipe) -> dict[str, int]:
    return {
        "sample_rate_hz": _SMALL_RATE_HZ,
        "fft_samples": recipe.fft_samples // 4,
        "hop_samples": recipe.hop_samples * _SMALL_RATE_HZ // recipe.sample_rate_hz,
    }


def _tuned_inputs(inputs: Sequence[Input]) -> list[str]:
    names = [_TUNED_INPUTS.get(name, name) for name in inputs]
    if {"real", "imaginary"} <= set(names):
        return ["cross_spectrum", *(name for name in names if name not in ("real", "imaginary"))]
    return names


def _checked(settings: Mapping[str, Any]) -> Recipe:
    try:
        recipe = Recipe(**settings)
        recipe.front_end  # noqa: B018 (It has checks of its own.)
    except ValidationError as error:
        raise EdgeError(f"--set: {describe(error, Recipe)}") from error
    return recipe
