"""What every command shares: results on stdout, logs on stderr, exit status 2 for bad input."""

import io
import json
import logging
import sys
from collections.abc import Callable, Iterator, Mapping
from typing import Annotated, Any

import typer

from firmware_config.errors import CheckFailed, EdgeError


def run_command(command: Callable[..., None]) -> None:
    logging.basicConfig(format="%(message)s", level=logging.WARNING)
    for package in ("firmware_config", "edge", "calibrate", "train", "export"):
        logging.getLogger(package).setLevel(logging.INFO)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # An ASCII terminal has no degree sign.
    program = _program(command)
    program.params += _program(_shared_options).params
    try:
        program()
    except (EdgeError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(1 if isinstance(error, CheckFailed) else 2)


def _program(command: Callable[..., None]) -> Any:
    app = typer.Typer(add_completion=False, rich_markup_mode=None)
    app.command()(command)
    return typer.main.get_command(app)


def _print_version(given: bool) -> None:
    if given:
        from importlib.metadata import version  # Slow to import, and seldom needed.

        print(f"edge-seld {version('edge-seld')}")
        raise typer.Exit


_VERSION = typer.Option(
    "--version",
    callback=_print_version,
    is_eager=True,
    expose_value=False,
    help="Show the version and exit.",
)


def _shared_options(version: Annotated[bool, _VERSION] = False) -> None:
    """Only its options are used."""


def wants_json(as_json: bool) -> bool:
    return as_json or not sys.stdout.isatty()


def print_result(result: Mapping[str, Any], as_json: bool = False) -> None:
    """JSON in a pipe; on a terminal, a table of names and values."""
    if wants_json(as_json):
        print(json.dumps(result))
        return
    rows = list(_flatten(result))
    width = max(len(name) for name, _ in rows)
    print("\n".join(f"{name:<{width}}  {value}".rstrip() for name, value in rows))


def _flatten(result: Mapping[str, Any], indent: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in result.items():
        nested = isinstance(value, Mapping)
        yield indent + name, "" if nested else value
        if nested:
            yield from _flatten(value, indent + "  ")
