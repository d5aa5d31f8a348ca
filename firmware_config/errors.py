"""The one exception that bad files, settings and devices raise."""

from collections.abc import Iterator
from contextlib import contextmanager
from difflib import get_close_matches

from pydantic import BaseModel, ValidationError

_MOST_FINDINGS = 3


class EdgeError(Exception):
    """A fault that the user can fix. The message names the file, the cause and the fix."""


class CheckFailed(EdgeError):
    """The input was sound, but a check on the result failed."""


def describe(error: ValidationError, schema: type[BaseModel]) -> str:
    """Pydantic's first findings on one line, each as `key: cause`."""
    findings = []
    for finding in error.errors()[:_MOST_FINDINGS]:
        key = ".".join(str(part) for part in finding["loc"])
        cause = finding["msg"].removeprefix("Value error, ")
        if finding["type"] == "extra_forbidden":
            near = get_close_matches(key.lower(), schema.model_fields, 1)
            near += [each for each in schema.model_fields if each.startswith(key.lower())]
            cause = "unknown key; " + (f"did you mean {near[0]}?" if near else "remove it")
        findings.append(f"{key}: {cause}" if key else cause)
    return "; ".join(findings)


def refuse_newer(version: int, latest: int) -> int:
    if version > latest:
        raise ValueError(
            f"format {version} is newer than {latest}, the latest that this release reads; "
            "upgrade edge-seld"
        )
    return version


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Turn a failed import into the command that installs what is missing."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise EdgeError(
            f"{error.name} is not installed; run: pip install 'edge-seld[{extra}]'"
        ) from error
