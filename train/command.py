"""edge-train."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from edge.command_line import print_result, run_command
from edge.commands.options import JsonOption
from firmware_config.errors import needs_extra


def train_command(
    data: Annotated[list[Path], Argument(help="Folders that hold <class>/<clip>.")],
    out: Annotated[Path, Option(help="The run's folder. A run found there is resumed.")],
    model: Annotated[str, Option(help="The network to train.")] = "causal",
    classes: Annotated[
        str | None,
        Option(help="Classes to name, with commas between. Other folders teach 'unknown'."),
    ] = None,
    max_minutes: Annotated[float, Option(min=0.01, help="Training time, in all.")] = 10,
    seed: Annotated[int, Option(min=0, max=2**32 - 1)] = 0,
    as_json: JsonOption = False,
) -> None:
    """Train a model on folders of clips."""
    with needs_extra("train"):
        from train.recipe import train_on_clips

    names = [name.strip() for name in classes.split(",")] if classes else None
    scores = train_on_clips(data, out, model=model, classes=names, minutes=max_minutes, seed=seed)
    print_result(scores, as_json)


def main() -> None:
    run_command(train_command)
