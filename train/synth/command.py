"""edge-synth."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from edge.commands.command_line import print_result, run_command
from edge.commands.options import JsonOption
from firmware_config.array_file import load_array
from firmware_config.errors import needs_extra


def synth_command(
    sounds: Annotated[list[Path], Argument(help="Folders that hold <class>/<clip>.")],
    array: Annotated[str, Option(help="A preset's name or an array file.")],
    out: Annotated[Path, Option(help="A new folder for the set.")],
    minutes: Annotated[float, Option(min=0.2, max=100_000, help="Of audio, in all.")] = 40,
    seed: Annotated[int, Option(min=0)] = 0,
    test: Annotated[
        list[Path] | None, Option(help="Clips for the test split alone. The set is for fold 1.")
    ] = None,
    rooms: Annotated[
        list[Path] | None, Option(help="A folder of impulse responses, for half of the scenes.")
    ] = None,
    overlap: Annotated[
        int | None, Option(min=1, max=3, help="Most sources at once. By default 1 and 2 in turn.")
    ] = None,
    snr: Annotated[float, Option(min=-20, max=90, help="Against diffuse noise, in dB.")] = 30,
    elevation: Annotated[int, Option(min=0, max=40, help="The most, up or down, in degrees.")] = 40,
    as_json: JsonOption = False,
) -> None:
    """Make labelled scenes, in the TAU 2019 layout, from folders of clips."""
    loaded = load_array(array)
    with needs_extra("train"):
        from train.synth.data_set import SynthSettings, synthesise

    settings = SynthSettings(minutes, seed, overlap, snr, elevation, rooms or ())
    print_result(synthesise(sounds, test or [], loaded, out, settings), as_json)


def main() -> None:
    run_command(synth_command)
