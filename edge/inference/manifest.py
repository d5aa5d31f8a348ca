"""`model.json`: all that is needed to feed a network and to read its output."""

from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Literal

from pydantic import AliasChoices, BaseModel, ConfigDict, Field, model_validator

from edge.frontend.settings import FrontEndSettings
from edge.inference.fixed_array import FixedArray
from edge.inference.tagger import LABEL_THRESHOLD, Tagger
from firmware_config.errors import EdgeError

FORMAT_VERSION = 4
UNKNOWN = "unknown"
Precision = Literal["fp32", "fp16", "int8"]
PRECISIONS: tuple[Precision, ...] = ("fp32", "fp16", "int8")


class Normalisation(BaseModel):
    """Log-mel is mapped to [0, 1], from `range_db` below the loudest band of late up to it."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    range_db: float = Field(64.0, gt=0)
    release_db: float = Field(0.0, ge=0)  # By which that level falls at each step.


class ModelDescription(BaseModel):
    """The part of a manifest that training settles."""

    model_config = ConfigDict(frozen=True, extra="forbid", protected_namespaces=())

    model: str
    model_settings: dict[str, Any] = {}
    classes: tuple[str, ...]  # `causal` has one more output, the last, for `unknown`.
    thresholds: dict[str, Annotated[float, Field(ge=0, le=1)]]
    multi_label: bool = False  # Whether `causal` gives each class's own probability, or a softmax.
    front_end: FrontEndSettings = FrontEndSettings()
    normalisation: Normalisation = Normalisation()
    step_frames: int = Field(8, ge=4, multiple_of=4)  # Frames in one call of the network.
    memory_steps: int = Field(24, ge=1)  # The longest stretch it was trained on.
    fold: int | None = Field(None, ge=1, le=4)  # Of the data set that it was trained on.
    # Formats 1 and 2 call it `bound`.
    fixed_array: FixedArray | None = Field(
        None, validation_alias=AliasChoices("fixed_array", "bound")
    )
    tagger: Tagger | None = None  # Only the wide model has one.

    @model_validator(mode="after")
    def _every_class_has_a_threshold(self) -> "ModelDescription":
        if missing := [name for name in self.classes if name not in self.thresholds]:
            raise ValueError(f"no threshold for {', '.join(missing)}")
        if strays := self.thresholds.keys() - set(self.classes):
            raise ValueError(f"a threshold for {', '.join(sorted(strays))}, which is no class")
        return self

    def with_thresholds(self, thresholds: Mapping[str, float]) -> "ModelDescription":
        for name, threshold in thresholds.items():
            if name not in self.classes:
                raise EdgeError(
                    f"thresholds: the model has no class {name!r}; use {', '.join(self.classes)}"
                )
            if not 0 <= threshold <= 1:
                raise EdgeError(f"thresholds: {name} is {threshold}; use a value from 0 to 1")
        return self.model_copy(update={"thresholds": {**self.thresholds, **thresholds}})

    def with_labels(self, names: Iterable[str]) -> "ModelDescription":
        """Turn on those of `names` that are among the tagger's own labels, spelt as given."""
        tagger, known = self.tagger, (*self.classes, UNKNOWN)
        new = [name for name in dict.fromkeys(names) if name not in known]
        added = [name for name in new if tagger and tagger.output_of(name) is not None]
        thresholds = self.thresholds | dict.fromkeys(added, LABEL_THRESHOLD)
        return self.model_copy(
            update={"classes": (*self.classes, *added), "thresholds": thresholds}
        )

    @property
    def streaming(self) -> "ModelDescription":
        """The streaming network's own description, which in a wide model has fewer classes."""
        if not self.tagger:
            return self
        classes = self.tagger.streaming_classes
        thresholds = {name: self.thresholds.get(name, 1.0) for name in classes}
        return self.model_copy(
            update={"classes": classes, "thresholds": thresholds, "tagger": None}
        )

    @property
    def step_shape(self) -> tuple[int, int, int, int]:
        """The network's input: one batch, planes, frames, bands."""
        if not self.fixed_array:
            return (1, 2, self.step_frames, self.front_end.mel_bands)
        mean = self.fixed_array.standardisation.mean
        return (1, len(mean), self.fixed_array.window_frames, len(mean[0]))

    @property
    def output_shape(self) -> tuple[int, ...]:
        if not self.fixed_array:
            return (1, 1, len(self.streaming.classes) + 1)
        steps = self.fixed_array.window_frames // self.fixed_array.frames_per_output
        return (1, steps, len(self.classes) or 1, 4)

    @property
    def track_thresholds(self) -> list[float]:
        """In the order of the outputs. A model that names nothing has one, always active."""
        return [self.thresholds[name] for name in self.classes] or [0.0]


class Manifest(ModelDescription):
    format_version: int = FORMAT_VERSION
    checksums: dict[str, str]  # SHA-256 by file name.
    scores: dict[str, dict[str, Any]] = {}  # On held-out clips, by precision.
