"""Rerun the experiments of the TDCAM and SSL-RC papers, and print each table beside the paper's.

A row that is finished is kept in --out, and one that was cut off is resumed.
"""

import json
from dataclasses import replace
from pathlib import Path
from statistics import mean, stdev
from typing import Annotated, Any, Literal, NamedTuple

from typer import Option

from edge.commands.command_line import run_command
from firmware_config.array_file import load_array
from train.command import SetOption, parse_changes
from train.evaluation.data_set import answer
from train.training import train

TableName = Literal["ablation-mic", "ablation-foa", "models", "depth", "features"]


class Row(NamedTuple):
    name: str
    changes: dict[str, Any]
    paper: str


def _ablation(*paper: str) -> list[Row]:
    names = ("two-stage", "2 Bi-GRUs", "DCAM", "TDCAM", "TDCAM + masks")
    switches = ((1, False, False), (2, False, False), (1, True, False), (2, True, False))
    changes = [dict(zip(("gru_layers", "attention", "masks"), s, strict=True)) for s in switches]
    return [Row(*each) for each in zip(names, [*changes, {}], paper, strict=True)]


def _features(name: str, inputs: str, azimuth: float, joint: float) -> Row:
    changes = {"inputs": inputs.split(), "head": "joint"}
    return Row(name, changes, f"azimuth {azimuth}%, joint {joint}%")


_CRNN = {"convolutions": 3, "residual_blocks": 0, "attention": False}
TABLES: dict[TableName, list[Row]] = {
    "ablation-mic": _ablation(
        *("0.15, 0.909, 10.0°, 0.860", "0.16, 0.909, 8.3°, 0.865", "0.15, 0.912, 9.0°, 0.864"),
        *("0.14, 0.918, 8.6°, 0.874", "0.14, 0.920, 8.1°, 0.874"),
    ),
    "ablation-foa": _ablation(
        *("0.17, 0.907, 9.0°, 0.855", "0.16, 0.908, 7.7°, 0.862", "0.16, 0.910, 8.8°, 0.860"),
        *("0.15, 0.915, 8.4°, 0.867", "0.14, 0.919, 8.1°, 0.871"),
    ),
    "models": [
        Row("CNN", _CRNN | {"gru_layers": 0}, "worst"),
        Row("CRNN", _CRNN, ""),
        Row("3Conv-ECA", _CRNN | {"attention": True}, "better than CRNN"),
        Row("3Conv-Res", {"attention": False}, "better than CRNN"),
        Row("SSL-RC", {}, "best"),
    ],
    "depth": [
        Row("1 block", {"residual_blocks": 1}, ""),
        Row("3 blocks", {"residual_blocks": 3}, ""),
        Row("SSL-RC", {}, "best, with 5"),
        Row("7 blocks", {"residual_blocks": 7}, ""),
    ],
    "features": [
        _features("phase", "phase", 93.61, 88.52),
        _features("magnitude", "magnitude", 64.75, 71.30),
        _features("phase + magnitude", "phase magnitude", 94.83, 95.15),
        _features("log-mel", "log_mel", 73.08, 74.94),
        _features("GCC-PHAT", "gcc_phat", 97.33, 93.94),
        _features("log-mel + GCC-PHAT", "log_mel gcc_phat", 96.44, 97.01),
        _features("real + imaginary", "real imaginary", 96.12, 86.58),
    ],
}


_FORMATS = {"ER": "{:.2f}", "F": "{:.3f}", "Frame recall": "{:.3f}", "DOA error": "{:.1f}°"}


def _columns(scores: dict[str, Any]) -> dict[str, float | None]:
    error = {"DOA error": scores["doa_error_deg"]}
    if "f_score" in scores:
        events = {"ER": scores["error_rate"], "F": scores["f_score"]}
        return events | error | {"Frame recall": scores["frame_recall"]}
    if "cell_accuracy" in scores:
        shares = {angle.title(): each for angle, each in scores["accuracy_by_angle"].items()}
        return shares | {"Joint": scores["cell_accuracy"]} | error
    return {f"Within {n}°": each for n, each in scores["accuracy_within_deg"].items()} | error


def _cell(column: str, by_seed: list[Any]) -> str:
    """The mean, and of several seeds also the standard deviation."""
    if None in by_seed:
        return "none found"
    figures = [mean(by_seed), stdev(by_seed)] if len(by_seed) > 1 else by_seed
    return " ± ".join(map(_FORMATS.get(column, "{:.1%}").format, figures))


def _scores(data: Path, folder: Path, folds: int, undivided: bool, **run: Any) -> dict[str, Any]:
    if not (folder / "scores.json").exists():
        files: dict[str, Any] = {}
        for fold in range(1, folds + 1):
            train([data], folder / f"fold{fold}", fold=fold, **run)
            answers = answer([data], folder / f"fold{fold}", undivided=undivided)
            files |= answers.files
            if not answers.description.fold:
                break
        (folder / "scores.json").write_text(json.dumps(replace(answers, files=files).scores()))
    return json.loads((folder / "scores.json").read_text())


def papers(
    table: TableName,
    data: Path,
    out: Annotated[Path, Option(help="A folder for the runs. Use another for other settings.")],
    folds: Annotated[int, Option(min=1, max=4, help="How many to run and pool.")] = 4,
    seed: int = 0,
    seeds: Annotated[int, Option(min=1, help="How many, from --seed on, to average.")] = 1,
    recipe: Annotated[
        Literal["tuned", "paper"], Option(help="paper trains exactly as published.")
    ] = "tuned",
    only: Annotated[str | None, Option(help="One row's name.")] = None,
    undivided: Annotated[bool, Option(help="Score TDCAM on whole files, as its paper.")] = True,
    changes: SetOption = None,
) -> None:
    """Every row has the paper's size, unless --set size=quarter or the like says otherwise."""
    is_tdcam = table.startswith("ablation")
    # The rows compare networks, whose differences the refinement would hide.
    settings = {"recipe": recipe, "size": "full", "refine": False} | parse_changes(changes)
    group = out / ("models" if table == "depth" else table)
    tuned = "-tuned" * (settings["recipe"] == "tuned")
    for number, row in enumerate(each for each in TABLES[table] if only in (None, each.name)):
        results = [
            _scores(
                data,
                group / f"{row.name.replace(' ', '')}{tuned}-seed{each}",
                folds,
                is_tdcam and undivided,
                model="tdcam" if is_tdcam else "ssl-rc",
                array=load_array("ambix") if table == "ablation-foa" else None,
                changes=row.changes | settings,
                seed=each,
            )
            for each in range(seed, seed + seeds)
        ]
        columns = [*map(_columns, results)]
        cells = [_cell(name, [each[name] for each in columns]) for name in columns[0]]
        if not number:
            print("|", " | ".join(["", *columns[0], "The paper"]), "|")
            print("|---" * (len(cells) + 2) + "|")
        print("|", " | ".join([row.name, *cells, row.paper]), "|", flush=True)


if __name__ == "__main__":
    run_command(papers)
