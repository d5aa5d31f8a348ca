"""Read a text file that a user saved."""

from pathlib import Path

from firmware_config.errors import EdgeError


def read_text(path: Path, largest_mb: int, advice: str = "check the path") -> str:
    """`advice` is for a file that is missing, or too large to be the one that was meant."""
    largest_bytes = largest_mb << 20
    try:
        with path.open("rb") as file:
            content = file.read(largest_bytes + 1)
    except OSError as error:
        raise EdgeError(f"{path}: {error.strerror}; {advice}") from error
    if len(content) > largest_bytes:
        raise EdgeError(f"{path}: larger than {largest_mb} MB, the limit for its kind; {advice}")
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise EdgeError(f"{path}, line {line}: not UTF-8 text; save it as UTF-8") from error
