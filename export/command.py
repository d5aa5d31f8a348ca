"""edge-export."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from edge.commands.command_line import print_result, run_command
from edge.commands.options import JsonOption
from edge.inference.manifest import PRECISIONS
from firmware_config.errors import needs_extra


def export_command(
    run: Annotated[Path, Argument(help="A folder made by edge-train.")],
    out: Annotated[Path, Option(help="The bundle's folder.")],
    as_json: JsonOption = False,
) -> None:
    """Export a run to ONNX in three precisions, each checked against the checkpoint."""
    with needs_extra("train"):
        from export.bundle import export_bundle

    scores = export_bundle(run, out).scores
    result = {name: dict(each) for name, each in scores.items()}
    for each in result.values():
        each.pop("f_score_by_class", None)
    for precision in PRECISIONS:
        result[precision]["bytes"] = (out / f"{precision}.onnx").stat().st_size
    print_result(result, as_json)


def main() -> None:
    run_command(export_command)
