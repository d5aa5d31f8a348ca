"""edge-compile."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit

from edge.commands import options
from edge.commands.command_line import print_result, run_command
from edge.inference.bundle import load_bundle
from edge.inference.manifest import PRECISIONS
from edge.inference.trt.engines import Engines, fastest
from firmware_config.errors import EdgeError
from firmware_config.settings import load_settings


def compile_engines(
    bundle: Annotated[Path | None, Argument(help="The starter model by default.")] = None,
    state_dir: options.StateDirOption = None,
    config: options.ConfigOption = None,
    as_json: options.JsonOption = False,
) -> None:
    """Build this device's TensorRT engines, check their output, and time them."""
    settings = load_settings(config, model=bundle, state_dir=state_dir)
    loaded = load_bundle(settings.model)
    loaded.verify()
    engines = Engines(loaded, settings.state_folder)
    built = [engines.obtain(precision, retry_refused=True) for precision in PRECISIONS]
    if error := engines.store.unsaved:
        raise EdgeError(f"{engines.store.folder}: {error.strerror}; choose another --state-dir")
    best = fastest(built)
    result = {
        "tensorrt": engines.tensorrt_version,
        "gpu": engines.gpu.name,
        "folder": str(engines.store.folder),
        "engines": {each.precision: each.report() for each in built},
        "fastest": best.precision if best else None,
    }
    print_result(result, as_json)
    if any(each.refusal for each in built):
        raise Exit(1)


def main() -> None:
    run_command(compile_engines)
