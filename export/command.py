"""edge-export."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from edge.commands.command_line import print_result, run_command
from edge.commands.options import JsonOption
from edge.inference.manifest import PRECISIONS, Manifest
from firmware_config.errors import EdgeError, needs_extra


def export_command(
    run: Annotated[
        str, Argument(help="A folder made by edge-train, or the word wide for the wide model.")
    ],
    out: Annotated[Path, Option(help="The bundle's folder.")],
    backbone: Annotated[
        Path | None, Option(help="For wide: a copy of Google's YAMNet file, to spare the download.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Export a run to ONNX in three precisions, each checked against the checkpoint."""
    with needs_extra("train"):
        manifest = _export(run, out, backbone)
    result = {name: dict(each) for name, each in manifest.scores.items()}
    for each in result.values():
        each.pop("f_score_by_class", None)
    for precision in PRECISIONS:
        graphs = [name for name in manifest.checksums if name.endswith(f"{precision}.onnx")]
        result[precision]["bytes"] = sum((out / name).stat().st_size for name in graphs)
    print_result(result, as_json)


def _export(run: str, out: Path, backbone: Path | None) -> Manifest:
    from export.folder import check_target
    from export.wide import export_wide
    from train.tagger.download import yamnet_file
    from train.tagger.model import WIDE, WideModel, is_wide_run

    check_target(out)
    # A run in a folder of that name comes first, or its training would be silently left out.
    if run == WIDE and (backbone or not any(Path(run).glob("*run.json"))):
        return export_wide(WideModel.shipped(yamnet_file(backbone)), out)
    if backbone:
        raise EdgeError(f"--backbone is for `edge-export {WIDE}`; a run holds all that it needs")
    if is_wide_run(Path(run)):
        return export_wide(WideModel.load(Path(run)), out)
    from export.bundle import export_bundle  # Late, because torch takes seconds to import.

    return export_bundle(Path(run), out)


def main() -> None:
    run_command(export_command)
