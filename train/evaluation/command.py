"""edge-eval."""

from enum import Enum
from pathlib import Path
from typing import Annotated

from typer import Option

from edge.command_line import print_result, run_command
from edge.commands.options import JsonOption
from firmware_config.errors import EdgeError, needs_extra
from train.evaluation.labels import read_frames, read_tau_predictions, read_tau_reference


class Metrics(str, Enum):
    DCASE2019 = "dcase2019"
    DCASE2023 = "dcase2023"


def paired_files(reference: Path, predictions: Path) -> list[tuple[Path, Path]]:
    """By name. A missing file is an error, as leaving it out would flatter the score."""
    references, predicted = _by_name(reference), _by_name(predictions)
    for name in sorted(references.keys() ^ predicted.keys()):
        path, other = (
            (references[name], predictions) if name in references else (predicted[name], reference)
        )
        raise EdgeError(f"{path}: has no partner under {other}; both must hold the same names")
    for path in references.values():
        if not path.stat().st_size:
            raise EdgeError(f"{path}: is empty, and a reference cannot be; copy it again")
    return [(path, predicted[name]) for name, path in references.items()]


def _by_name(folder: Path) -> dict[str, Path]:
    paths: dict[str, Path] = {}
    for path in sorted(folder.rglob("[!.]*.csv")):
        if paths.setdefault(path.name, path) != path:
            raise EdgeError(f"{path}: has the same name as {paths[path.name]}; remove one")
    if not paths:
        raise EdgeError(f"{folder}: no .csv files here; check the path")
    return paths


def evaluate(
    reference: Annotated[Path, Option(help="A folder of label files.")],
    predictions: Annotated[Path, Option(help="A folder of output files with the same names.")],
    metrics: Annotated[Metrics, Option()],
    classes: Annotated[int, Option(min=1, max=1000, help="How many, for dcase2023.")] = 13,
    as_json: JsonOption = False,
) -> None:
    """Score DCASE output files against their references."""
    with needs_extra("train"):
        from train.evaluation import dcase2019, dcase2023

    pairs = paired_files(reference, predictions)
    if metrics is Metrics.DCASE2019:
        scores = dcase2019.score((read_tau_reference(a), read_tau_predictions(b)) for a, b in pairs)
    else:
        labels = ((read_frames(a, classes), read_frames(b, classes)) for a, b in pairs)
        scores = dcase2023.score(labels, classes)
    print_result({"files": len(pairs), **scores}, as_json)


def main() -> None:
    run_command(evaluate)
