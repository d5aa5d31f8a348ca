"""Read a text file that a user saved."""

from pathlib import Path

from firmware_config.errors import EdgeError


def read_text(path: Path, largest_mb: int, advice: str = "check the path") -> str:
    """`advice` is for a file that is missing, or too large to be the one that was meant."""
    most_characters = largest_mb << 20
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(most_characters + 1)
    except OSError as error:
        raise EdgeError(f"{path}: {error.strerror}; {advice}") from error
    except UnicodeDecodeError as error:
        raise EdgeError(f"{path}: not UTF-8 text; save it as UTF-8") from error
    if len(text) > most_characters:
        raise EdgeError(f"{path}: larger than {largest_mb} MB, the limit for its kind; {advice}")
    return text
