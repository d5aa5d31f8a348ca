"""Rerun the experiments of the TDCAM and SSL-RC papers, and print each table beside the paper's.

A row that is finished is kept in --out, and one that was cut off is resumed.
"""

import json
from dataclasses import replace
from pathlib import Path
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


def _columns(scores: dict[str, Any]) -> dict[str, str]:
    if "f_score" in scores:
        error_deg = scores["doa_error_deg"]
        return {
            "ER": f"{scores['error_rate']:.2f}",
            "F": f"{scores['f_score']:.3f}",
            "DOA error": "none found" if error_deg is None else f"{error_deg:.1f}°",
            "Frame recall": f"{scores['frame_recall']:.3f}",
        }
    shares = {f"Within {limit}°": each for limit, each in scores["accuracy_within_deg"].items()}
    if "cell_accuracy" in scores:
        shares = {angle.title(): each for angle, each in scores["accuracy_by_angle"].items()}
        shares["Joint"] = scores["cell_accuracy"]
    percents = {name: f"{each:.1%}" for name, each in shares.items()}
    return percents | {"Mean error": f"{scores['doa_error_deg']:.1f}°"}


def papers(
    table: TableName,
    data: Path,
    out: Annotated[Path, Option(help="A folder for the runs. Use another for other settings.")],
    folds: Annotated[int, Option(min=1, max=4, help="How many to run and pool.")] = 4,
    seed: int = 0,
    recipe: Annotated[
        Literal["tuned", "paper"], Option(help="paper trains exactly as published.")
    ] = "tuned",
    only: Annotated[str | None, Option(help="One row's name.")] = None,
    undivided: Annotated[bool, Option(help="Score TDCAM on whole files, as its paper.")] = True,
    changes: SetOption = None,
) -> None:
    """Every row has the paper's size, unless --set size=quarter or the like says otherwise."""
    is_tdcam = table.startswith("ablation")
    array = load_array("ambix") if table == "ablation-foa" else None
    settings, lines = {"recipe": recipe, "size": "full"} | parse_changes(changes), []
    for row in (each for each in TABLES[table] if only in (None, each.name)):
        group = out / ("models" if table == "depth" else table)
        tuned = "-tuned" * (settings["recipe"] == "tuned")
        folder = group / f"{row.name.replace(' ', '')}{tuned}-seed{seed}"
        if not (folder / "scores.json").exists():
            files: dict[str, Any] = {}
            for fold in range(1, folds + 1):
                run = folder / f"fold{fold}"
                train(
                    [data],
                    run,
                    model="tdcam" if is_tdcam else "ssl-rc",
                    array=array,
                    fold=fold,
                    changes=row.changes | settings,
                    seed=seed,
                )
                answers = answer([data], run, undivided=is_tdcam and undivided)
                files |= answers.files
                if not answers.description.fold:
                    break
            (folder / "scores.json").write_text(json.dumps(replace(answers, files=files).scores()))
        columns = _columns(json.loads((folder / "scores.json").read_text()))
        lines.append([row.name, *columns.values(), row.paper])
        if len(lines) == 1:
            print("|", " | ".join(["", *columns, "The paper"]), "|")
            print("|---" * len(lines[0]) + "|")
        print("|", " | ".join(lines[-1]), "|", flush=True)


if __name__ == "__main__":
    run_command(papers)
