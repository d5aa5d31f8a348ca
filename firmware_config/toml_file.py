"""Read a TOML file into a schema."""

from pathlib import Path
from typing import Annotated, Any, TypeVar

import tomli
from pydantic import AfterValidator, BaseModel, Field, ValidationError

from firmware_config.errors import EdgeError, describe, refuse_newer

Version1 = Annotated[int, Field(ge=1), AfterValidator(lambda version: refuse_newer(version, 1))]
_Schema = TypeVar("_Schema", bound=BaseModel)
_LARGEST_BYTES = 1 << 20


def read_toml(path: Path, schema: type[_Schema], **defaults: Any) -> _Schema:
    try:
        if path.stat().st_size > _LARGEST_BYTES:
            raise EdgeError(f"{path}: larger than 1 MB, so not a settings file; check the path")
        return schema.model_validate(defaults | tomli.loads(path.read_text(encoding="utf-8-sig")))
    except OSError as error:
        raise EdgeError(f"{path}: {error.strerror}; check the path") from error
    except UnicodeDecodeError as error:
        raise EdgeError(f"{path}: not UTF-8 text; save it as UTF-8") from error
    except tomli.TOMLDecodeError as error:
        raise EdgeError(f"{path}: not valid TOML: {error}; correct that line") from error
    except ValidationError as error:
        raise EdgeError(f"{path}: {describe(error, schema)}") from error
