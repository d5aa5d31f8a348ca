"""Put a matplotlib figure in the file that --plot names."""

import io
from pathlib import Path
from typing import TYPE_CHECKING

from firmware_config.atomic import write_atomically
from firmware_config.errors import EdgeError, needs_extra

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FIGURE_SUFFIXES = (".png", ".svg", ".pdf")


def check_plot(path: Path) -> None:
    """Refuse before the work, which may take long."""
    with needs_extra("plot"):
        import matplotlib  # noqa: F401
    if path.suffix.lower() not in FIGURE_SUFFIXES:
        raise EdgeError(f"{path}: name a .png, .svg or .pdf file")


def save_figure(figure: "Figure", path: Path) -> None:
    picture = io.BytesIO()
    figure.savefig(picture, format=path.suffix[1:])
    try:
        write_atomically(path, picture.getvalue())
    except OSError as error:
        raise EdgeError(f"{path}: {error.strerror}; choose another --plot") from error
