"""edge-doctor."""

import logging
from pathlib import Path
from typing import Annotated

from typer import Option

from calibrate.doctor.device import check_place
from calibrate.doctor.examination import examine
from edge.audio.file import FileSource
from edge.commands import options
from edge.commands.command_line import print_result, run_command, wants_json
from edge.inference.bundle import load_bundle
from firmware_config.array_file import load_array
from firmware_config.errors import CheckFailed
from firmware_config.settings import ALSA_PREFIX, load_settings


def doctor(
    source: options.SourceArgument = None,
    array: options.ArrayOption = None,
    model: options.ModelOption = None,
    mqtt: Annotated[str | None, Option(help="The broker to try.", metavar="URL")] = None,
    state_dir: options.StateDirOption = None,
    duration: options.DurationOption = None,
    config: options.ConfigOption = None,
    as_json: options.JsonOption = False,
) -> None:
    """Say what is wrong with a set-up, and how to fix it. With no SOURCE, list the sound cards."""
    settings = load_settings(
        config,
        source=source,
        array=array,
        model=model,
        mqtt=mqtt,
        state_dir=state_dir,
        duration=duration,
    )
    # A bad argument is bad input. The same fault in the config file is a finding.
    if array:
        load_array(array)
    if model:
        load_bundle(model)
    if source and not source.startswith(ALSA_PREFIX):
        FileSource(Path(source)).close()
    for said_once in ("alsa", "header"):  # The report tells of a card, and a header was just read.
        logging.getLogger(f"edge.audio.{said_once}").setLevel(logging.ERROR)
    report = examine(settings, duration)
    if config and (place := config.with_name("place.toml")).exists():
        report.check("place", lambda: check_place(settings, place))
    if wants_json(as_json):
        print_result(report.as_json(), as_json=True)
    else:
        report.print_tables()
    if failures := report.failures():
        raise CheckFailed(f"failed: {', '.join(failures)}; the report gives the fix")


def main() -> None:
    run_command(doctor)
