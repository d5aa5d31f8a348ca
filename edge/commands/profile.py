"""edge-profile."""

from pathlib import Path
from typing import Annotated

from typer import Option

from edge.commands import options
from edge.commands.command_line import print_result, run_command, wants_json
from edge.commands.profile_report import print_table, save_plot
from edge.profile.measure import measure
from edge.recordings.figure_file import check_plot
from edge.service.service import Service
from firmware_config.settings import load_settings

_DEFAULT_DURATION_S = 30


def profile(
    source: options.SourceArgument = None,
    array: options.ArrayOption = None,
    model: options.ModelOption = None,
    backend: options.BackendOption = None,
    precision: options.PrecisionOption = None,
    state_dir: options.StateDirOption = None,
    duration: options.DurationOption = None,
    config: options.ConfigOption = None,
    live: Annotated[
        bool, Option("--live", help="Read a file at the pace of a sound card.")
    ] = False,
    plot: Annotated[Path | None, Option(help="Draw the latencies in this file.")] = None,
    as_json: options.JsonOption = False,
) -> None:
    """Measure latency by stage, CPU, memory and power. With no SOURCE, on the demo's scene."""
    settings = load_settings(
        config,
        source=source,
        array=array,
        model=model,
        backend=backend,
        precision=precision,
        state_dir=state_dir,
        duration=duration,
    )
    if plot:
        check_plot(plot)
    demo_s = None if settings.source else settings.duration or _DEFAULT_DURATION_S
    with Service(settings) as service, service.open(demo_s=demo_s) as (audio, listener):
        duration_s = settings.duration or (_DEFAULT_DURATION_S if audio.live else demo_s)
        result = measure(audio, listener, duration_s, live)
    if wants_json(as_json):
        print_result(result.report, as_json=True)
    else:
        print_table(result)
    if plot:
        save_plot(result, plot)


def main() -> None:
    run_command(profile)
