"""A device's settings: `device.toml`, with the command line's options laid over it."""

import os
import socket
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from firmware_config.array_file import PRESETS
from firmware_config.errors import EdgeError, describe
from firmware_config.toml_file import Version1, read_toml

ALSA_PREFIX = "alsa:"
BackendName = Literal["auto", "onnxruntime", "tensorrt"]
PrecisionChoice = Literal["auto", "fp32", "fp16", "int8"]


def default_name() -> str:
    return socket.gethostname().partition(".")[0]


def default_state_dir() -> Path:
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state") / "edge-seld"


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    version: Version1 = 1
    source: str | None = None
    array: str | None = None
    model: Path | None = None
    backend: BackendName = "auto"
    precision: PrecisionChoice = "auto"
    mqtt: str | None = Field(None, repr=False)  # It may hold a password.
    name: str = Field(default_factory=default_name)
    state_dir: Path | None = None
    duration: float | None = Field(None, gt=0, le=1e9)  # Seconds of stream.
    speed_of_sound_m_s: float = Field(343.0, ge=290, le=380)
    view: int | str | None = None  # PORT on loopback, or HOST:PORT.

    @field_validator("name")
    @classmethod
    def _is_one_topic_level(cls, name: str) -> str:
        if not (0 < len(name) <= 64 and name.isprintable()) or set(name) & set("/+#"):
            raise ValueError("is part of MQTT topics; use 1 to 64 characters, and none of / + #")
        return name


def load_settings(config: Path | None = None, **options: Any) -> Settings:
    """Options that are None are left to the file. The file's paths start from its own folder."""
    stored: dict[str, Any] = {}
    if config:
        stored = read_toml(config, Settings).model_dump(exclude_unset=True)
        for key in stored.keys() & {"source", "array", "model", "state_dir"}:
            value = str(stored[key])
            if not (value.startswith(ALSA_PREFIX) or (key == "array" and value in PRESETS)):
                stored[key] = str(config.parent / os.path.expanduser(value))  # noqa: PTH111
    try:
        return Settings(**stored | {k: v for k, v in options.items() if v is not None})
    except ValidationError as error:
        raise EdgeError(describe(error, Settings)) from error
