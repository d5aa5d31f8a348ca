"""A device's settings: `device.toml`, with the command line's options laid over it."""

import os
import socket
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    field_validator,
    model_validator,
)

from firmware_config.array_file import PRESETS
from firmware_config.errors import EdgeError, describe
from firmware_config.geometry import SPEED_OF_SOUND_M_S
from firmware_config.toml_file import Version1, read_toml

ALSA_PREFIX = "alsa:"
LONGEST_NAME = 64
CLIPS_QUOTA_MB, LONGEST_CLIP_S = 500.0, 30.0
BackendName = Literal["auto", "onnxruntime", "tensorrt"]
PrecisionChoice = Literal["auto", "fp32", "fp16", "int8"]
# The keys that name something to read, and those that name somewhere to write.
FILE_KEYS = (
    "source",
    "array",
    "model",
    "mqtt_password_file",
    "mqtt_ca_file",
    "mqtt_cert_file",
    "mqtt_key_file",
)
_OUTPUT_KEYS = ("state_dir", "clips", "tracks")
# Switches that would do nothing without other settings.
_NEEDS = {
    "clip_speech": ("clips",),
    "publish_clips": ("clips", "mqtt"),
    "publish_tracks": ("mqtt",),
}


def _not_a_switch(value: Any) -> Any:
    """Pydantic would take false for 0: a threshold that everything passes, or any free port."""
    if isinstance(value, bool):
        raise ValueError("takes a value, not true or false; leave it out for the default")
    return value


_Number = Annotated[float, BeforeValidator(_not_a_switch)]
_Azimuth = Annotated[_Number, Field(ge=-180, le=360)]
_Sector = tuple[_Azimuth, _Azimuth]  # Counter-clockwise: from, to.


def _is_covered_beyond(azimuth_deg: float, sectors: tuple[_Sector, ...]) -> bool:
    return any((azimuth_deg - first) % 360 < (last - first) % 360 for first, last in sectors)


def default_name() -> str:
    return socket.gethostname().partition(".")[0]


def default_state_dir() -> Path:
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state") / "edge-seld"


class Place(BaseModel):
    """Where a device stands. Devices flashed from one image each have this in `place.toml`."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    version: Version1 = 1
    # Where the array's front points, clockwise from true north.
    heading_deg: _Number | None = Field(None, ge=-180, le=360)
    latitude: _Number | None = Field(None, ge=-90, le=90)  # WGS 84 degrees, north positive.
    longitude: _Number | None = Field(None, ge=-180, le=180)  # East positive.

    @model_validator(mode="after")
    def _has_both_coordinates(self) -> "Place":
        if (self.latitude is None) != (self.longitude is None):
            raise ValueError("latitude and longitude go together; set both or neither")
        return self


class Settings(Place):
    source: str | None = None
    array: str | None = None
    model: Path | None = None
    backend: BackendName = "auto"
    precision: PrecisionChoice = "auto"
    mqtt: str | None = Field(None, repr=False)  # It may hold a password.
    mqtt_password_file: Path | None = None
    mqtt_ca_file: Path | None = None
    mqtt_cert_file: Path | None = None
    mqtt_key_file: Path | None = None
    home_assistant: bool = True
    outbox_mb: _Number = Field(100.0, ge=1, le=1e5)
    name: str = Field(default_factory=default_name)
    state_dir: Path | None = None
    duration: _Number | None = Field(None, gt=0, le=1e9)  # Seconds of stream.
    speed_of_sound_m_s: _Number = Field(SPEED_OF_SOUND_M_S, ge=290, le=380)
    view: int | str | None = None  # PORT on loopback, or HOST:PORT.
    thresholds: dict[str, Annotated[_Number, Field(ge=0, le=1)]] = {}
    classes: tuple[str, ...] | None = Field(None, min_length=1)  # To publish. None is all.
    ignore_sectors_deg: tuple[_Sector, ...] = ()
    power_mode: int | str | None = None  # An nvpmodel mode, which the installed package sets.
    min_level_db: _Number | None = Field(None, ge=-140, le=0)  # dBFS, as a message's `level_db`.
    min_duration_s: _Number = Field(0.0, ge=0, le=3600)
    clips: Path | None = None  # The folder for each event's own audio.
    clip_speech: bool = False  # Whether speech and unnamed events are saved too.
    clips_quota_mb: _Number = Field(CLIPS_QUOTA_MB, ge=1, le=1e6)
    longest_clip_s: _Number = Field(LONGEST_CLIP_S, ge=2, le=600)
    publish_clips: bool = False
    tracks: Path | None = None  # The file for each block's tracks.
    publish_tracks: bool = False

    @field_validator(*FILE_KEYS, *_OUTPUT_KEYS, "mqtt", "view", "power_mode", mode="before")
    @classmethod
    def _names_something(cls, value: Any) -> Any:
        if isinstance(value, str) and not value.strip():
            raise ValueError("is empty; give it a value, or leave it out")
        if "\0" in str(value):
            raise ValueError("holds a NUL character; remove it")
        return _not_a_switch(value)

    @field_validator("name")
    @classmethod
    def _is_one_topic_level(cls, name: str) -> str:
        if not (0 < len(name) <= LONGEST_NAME and name.isprintable()) or set(name) & set("/+#"):
            raise ValueError(
                f"is part of MQTT topics; use 1 to {LONGEST_NAME} printable characters, "
                "and none of / + #"
            )
        return name

    @field_validator("view", "clips", "tracks", mode="before")
    @classmethod
    def _false_is_off(cls, value: Any) -> Any:
        return None if value is False else value

    @field_validator("thresholds", mode="wrap")
    @classmethod
    def _hold_no_setting(cls, thresholds: Any, validate: Callable[[Any], Any]) -> Any:
        """A line that is added to the end of a file falls under its last heading."""
        try:
            return validate(thresholds)
        except ValidationError as error:
            keys = (part for each in error.errors() for part in each["loc"])
            if key := next((each for each in keys if each in cls.model_fields), None):
                raise ValueError(f"{key} is no class; move it above [thresholds]") from error
            raise

    @field_validator("classes", mode="before")
    @classmethod
    def _one_needs_no_list(cls, classes: Any) -> Any:
        return [classes] if isinstance(classes, str) else classes

    @field_validator("ignore_sectors_deg", mode="before")
    @classmethod
    def _are_pairs(cls, sectors: Any) -> Any:
        lists = (list, tuple)
        if not isinstance(sectors, lists) or any(
            not isinstance(each, lists) or len(each) != 2 for each in sectors
        ):
            raise ValueError("write a list of [from, to] azimuths, such as [[30, 60], [170, -170]]")
        return sectors

    @field_validator("ignore_sectors_deg")
    @classmethod
    def _leave_something(cls, sectors: tuple[_Sector, ...]) -> tuple[_Sector, ...]:
        if any((last - first) % 360 == 0 for first, last in sectors):
            raise ValueError("a sector is empty or the whole circle; give it two different edges")
        if sectors and all(_is_covered_beyond(last, sectors) for _, last in sectors):
            raise ValueError("together they cover the whole circle; leave some direction out")
        return sectors

    @property
    def state_folder(self) -> Path:
        return self.state_dir or default_state_dir()

    def files(self) -> dict[str, Path]:
        """The files and folders that these settings name, by key. Cards and presets are neither."""
        named = {key: getattr(self, key) for key in FILE_KEYS}
        return {
            key: Path(value)
            for key, value in named.items()
            if value
            and not str(value).startswith(ALSA_PREFIX)
            and not (key == "array" and value in PRESETS)
        }


def load_settings(config: Path | None = None, **options: Any) -> Settings:
    """Options that are None are left to the file. The file's paths start from its own folder."""
    stored: dict[str, Any] = {}
    if config:
        settings = read_toml(config, Settings)
        stored = settings.model_dump(exclude_unset=True)
        outputs = {key: getattr(settings, key) for key in _OUTPUT_KEYS}
        for key, path in (settings.files() | outputs).items():
            if path:
                stored[key] = str(config.parent / os.path.expanduser(path))  # noqa: PTH111
    try:
        settings = Settings(**stored | {k: v for k, v in options.items() if v is not None})
    except ValidationError as error:
        raise EdgeError(describe(error, Settings)) from error
    for switch, needs in _NEEDS.items():
        for key in needs:
            if getattr(settings, switch) and not getattr(settings, key):
                raise EdgeError(f"{switch}: does nothing without {key}; set {key} too")
    return settings


def with_own_place(settings: Settings, path: Path) -> tuple[Settings, list[str]]:
    """With the `Place` in that file laid over them, if there is one, and the faults for the status.

    A slip in the file leaves the device listening, with no place rather than a wrong one.
    """
    if not path.exists():
        return settings, []
    try:
        return settings.model_copy(update=read_toml(path, Place).model_dump(exclude_unset=True)), []
    except EdgeError as error:
        return settings.model_copy(update=Place().model_dump()), [str(error)]
