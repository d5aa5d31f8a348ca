"""Read a TOML file into a schema."""

import re
from pathlib import Path
from typing import Annotated, Any, TypeVar

import tomli
from pydantic import AfterValidator, BaseModel, Field, ValidationError

from firmware_config.errors import EdgeError, describe, refuse_newer
from firmware_config.text_file import read_text

Version1 = Annotated[int, Field(ge=1), AfterValidator(lambda version: refuse_newer(version, 1))]
_Schema = TypeVar("_Schema", bound=BaseModel)
_LARGEST_MB = 1
# What the parser calls only an invalid value. The line is never shown: it may hold a password.
_SLIPS = {
    "[\u2018-\u201f\xab\xbb]": 'it has curly quotes; type straight ones (")',
    "[\xa0\u2000-\u200b\u202f\ufeff]": "it has a special space; type that line's spaces again",
    "[\u2010-\u2015\u2212]": "it has a typeset dash; type a plain minus (-)",
    r"\\": "write a path with /, or put text that has a \\ in single quotes",
    r"^\s*\w+\s*:": "write each setting as key = value",
    r"= *-?\d+,\d|\b0,0\d": "write decimals with a point, as in 0.5",
    r"= *(?!true|false)[^\W\d]": "put text in quotes, and write true and false in lower case",
    r"= *(?!-?(0|[1-9]\d*)(\.\d+)?\s*(#|$))[-+]?[\d.]": (
        "write a number plainly, as in 45 or -0.5, with no unit or leading zero; put text in quotes"
    ),
}


def read_toml(path: Path, schema: type[_Schema], **defaults: Any) -> _Schema:
    text = read_text(path, _LARGEST_MB)
    try:
        return schema.model_validate(defaults | tomli.loads(text))
    except ValidationError as error:
        raise EdgeError(f"{path}: {describe(error, schema)}") from error
    except (ValueError, RecursionError) as error:
        raise EdgeError(f"{path}: not valid TOML: {error}; {_advice(text, error)}") from error


def _advice(text: str, error: Exception) -> str:
    found = re.search(r"at line (\d+)", str(error))
    line = text.split("\n")[int(found[1]) - 1 if found else -1]
    fixes = (fix for slip, fix in _SLIPS.items() if re.search(slip, line))
    return next(fixes, "correct that line")
