"""What every command shares: logs on stderr, and exit status 2 with one message for bad input."""

import logging
import sys
from collections.abc import Callable

import typer

from firmware_config.errors import EdgeError


def run_command(command: Callable[..., None]) -> None:
    logging.basicConfig(format="%(message)s", level=logging.WARNING)
    for package in ("edge", "train", "export"):
        logging.getLogger(package).setLevel(logging.INFO)
    app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
    app.command()(command)
    try:
        app()
    except EdgeError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
