"""edge-train."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from edge.commands.command_line import print_result, run_command
from edge.commands.options import JsonOption
from firmware_config.array_file import load_array
from firmware_config.errors import EdgeError, needs_extra
from train.clips import FALSE_PER_HOUR

SetOption = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Change a setting of a fixed-array model."),
]


def train_command(
    data: Annotated[list[Path], Argument(help="Folders that hold <class>/<clip>, or data sets.")],
    out: Annotated[Path, Option(help="The run's folder. A run found there is resumed.")],
    model: Annotated[str, Option(metavar="causal|tdcam|two-stage|seldnet|ssl-rc")] = "causal",
    classes: Annotated[
        str | None,
        Option(help="Classes to name, with commas between. The others teach 'unknown'."),
    ] = None,
    background: Annotated[
        list[Path] | None,
        Option(help="A recording of the site with none of the classes in it, or a folder of them."),
    ] = None,
    synthetic: Annotated[
        list[Path] | None,
        Option(help="Made-up clips, as <class>/<clip>. They count for less, and none is held out."),
    ] = None,
    start: Annotated[
        str | None,
        Option(help="The first weights: a bundle, a run, or scratch. The starter's by default."),
    ] = None,
    keep_classes: Annotated[
        bool, Option("--keep-classes", help="Add to the start's classes, which need no clips.")
    ] = False,
    false_per_hour: Annotated[
        float, Option(min=0, help="The false names allowed in an hour of --background.")
    ] = FALSE_PER_HOUR,
    max_minutes: Annotated[
        float | None,
        Option(min=0.01, help="Training time, in all. By default 10, or a paper's schedule."),
    ] = None,
    seed: Annotated[int, Option(min=0, max=2**32 - 1)] = 0,
    array: Annotated[
        str | None, Option(help="The array that recorded a data set; ambix picks its FOA files.")
    ] = None,
    fold: Annotated[int, Option(min=1, max=4, help="Of a set in the TAU 2019 layout.")] = 1,
    changes: SetOption = None,
    as_json: JsonOption = False,
) -> None:
    """Train a model on folders of clips, or on labelled array recordings."""
    settings, loaded = parse_changes(changes), load_array(array) if array else None
    with needs_extra("train"):
        from train.training import train

    scores = train(
        data,
        out,
        model=model,
        classes=[name.strip() for name in classes.split(",")] if classes else None,
        array=loaded,
        fold=fold,
        changes=settings,
        background=background or (),
        synthetic=synthetic or (),
        start=start,
        keep_classes=keep_classes,
        false_per_hour=false_per_hour,
        minutes=max_minutes,
        seed=seed,
    )
    if scores:
        print_result(scores, as_json)


def parse_changes(changes: list[str] | None) -> dict[str, Any]:
    """Values stay text, which the recipe's schema converts."""
    settings: dict[str, Any] = {}
    for change in changes or ():
        key, equals, value = change.partition("=")
        if not equals:
            raise EdgeError(f"--set {change}: write it as KEY=VALUE, such as batch=16")
        settings[key] = value.split(",") if key == "inputs" else None if value == "none" else value
    return settings


def main() -> None:
    run_command(train_command)
