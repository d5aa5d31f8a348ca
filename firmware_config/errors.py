"""The one exception that bad files, settings and devices raise."""

from pydantic import ValidationError


class EdgeError(Exception):
    """A fault that the user can fix. The message names the file, the cause and the fix."""


def describe(error: ValidationError) -> str:
    """Pydantic's findings on one line, each as `key: cause`."""
    findings = []
    for finding in error.errors():
        key = ".".join(str(part) for part in finding["loc"])
        cause = finding["msg"].removeprefix("Value error, ")
        findings.append(f"{key}: {cause}" if key else cause)
    return "; ".join(findings)
