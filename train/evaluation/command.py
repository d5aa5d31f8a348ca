"""edge-eval."""

from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from typer import Argument, Option

from edge.commands.command_line import print_result, run_command
from edge.commands.options import JsonOption
from firmware_config.array_file import load_array
from firmware_config.atomic import check_new_or_empty
from firmware_config.errors import EdgeError, needs_extra
from firmware_config.settings import PrecisionChoice
from train.evaluation.files import paired_files, read_pairs, reference_classes
from train.sets.labels import Label
from train.sets.layout import MetricsName, SplitName


def evaluate(
    data: Annotated[list[Path] | None, Argument(help="Data sets to run --model on.")] = None,
    model: Annotated[Path | None, Option(help="A run or a bundle.")] = None,
    reference: Annotated[Path | None, Option(help="A folder of label files.")] = None,
    predictions: Annotated[Path | None, Option(help="Output files with the same names.")] = None,
    metrics: Annotated[MetricsName | None, Option(help="By default the data set's own.")] = None,
    classes: Annotated[
        int | None, Option(min=1, max=1000, help="How many dcase2023 files have; 13 by default.")
    ] = None,
    split: Annotated[SplitName, Option(help="eval is the challenge's _eval folders.")] = "test",
    array: Annotated[str | None, Option(help="The array that recorded the data set.")] = None,
    precision: Annotated[PrecisionChoice, Option(help="Of a bundle.")] = "fp32",
    undivided: Annotated[
        bool, Option("--undivided", help="Give the network whole files, as TDCAM's paper does.")
    ] = False,
    out: Annotated[Path | None, Option(help="A folder for DCASE output files and plots.")] = None,
    plots: Annotated[int, Option(min=0, help="How many files to draw in --out.")] = 4,
    as_json: JsonOption = False,
) -> None:
    """Score a model on a data set, or DCASE output files against their references."""
    if out:
        check_new_or_empty(out)
    if data and model and not (reference or predictions):
        with needs_extra("train"):
            from train.evaluation.data_set import answer
            from train.evaluation.output import write_predictions

        answers = answer(
            data,
            model,
            split=split,
            array=load_array(array) if array else None,
            metrics=metrics,
            precision=precision,
            undivided=undivided,
            unlabelled=bool(out),
        )
        result = {"files": len(answers.files), **answers.scores()}
        if out:
            for name, (_, found) in answers.files.items() if answers.description.classes else ():
                write_predictions(out / f"{name}.csv", found, answers.metrics)
            _draw(out, islice(answers.files.items(), plots), answers.classes, answers.metrics)
    elif reference and predictions and metrics and not (data or model):
        names = reference_classes(reference, metrics, classes)
        pairs = paired_files(reference, predictions)
        result = {"files": len(pairs), **_score(read_pairs(pairs, metrics, names), metrics, names)}
        if out:
            labels = read_pairs(pairs[:plots], metrics, names)
            _draw(out, zip((path.stem for path, _ in pairs), labels, strict=False), names, metrics)
    else:
        raise EdgeError("give DATA and --model, or else --reference, --predictions and --metrics")
    print_result(result, as_json)


def _score(
    labels: Iterable[tuple[list[Label], list[Label]]], metrics: MetricsName, names: Sequence[str]
) -> dict[str, Any]:
    with needs_extra("train"):
        from train.evaluation import dcase2019, dcase2023

    if metrics == "dcase2019":
        return dcase2019.score(labels, names)
    return dcase2023.score(labels, len(names))


def _draw(
    out: Path,
    files: Iterable[tuple[str, Sequence[list[Label] | np.ndarray]]],
    classes: Sequence[str],
    metrics: MetricsName,
) -> None:
    with needs_extra("train"):
        from train.evaluation.output import draw_comparison

    for name, labels in files:
        draw_comparison(out / f"{name}.png", labels, classes, metrics)


def main() -> None:
    run_command(evaluate)
