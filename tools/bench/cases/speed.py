"""CPU of edge-run and of ODAS side by side: live in scenes, quiet and ambience, and from a file."""

import tempfile
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from statistics import median
from typing import Annotated

import numpy as np
import soundfile
from typer import Option

from edge.demo.sounds import RATE_HZ
from firmware_config.array_file import load_array
from tools.bench import Result
from tools.bench.live import LOOP_S, Command, edge_run, live_ms_per_s, sweeps
from tools.bench.timing import command_usage
from tools.field.rig import background, join_scenes
from tools.scenes import Room, Source, render

_FILE_ROUNDS = 3


def file_ms_per_s(audio: np.ndarray, commands: Mapping[str, Command]) -> dict[str, float]:
    """Less what a tenth of a second takes, which is the start-up."""
    times: dict[tuple[str, bool], list[float]] = defaultdict(list)
    with tempfile.TemporaryDirectory() as folder:
        for whole in [True, False] * _FILE_ROUNDS:
            samples = (audio[: None if whole else RATE_HZ // 10] * 2**15).astype(np.int16)
            soundfile.write(Path(folder, "in.wav"), samples, RATE_HZ)
            samples.tofile(Path(folder, "in.raw"))
            for name, command in commands.items():
                times[name, whole].append(command_usage(command, Path(folder)).cpu_s)
    spent_s = {name: median(times[name, True]) - median(times[name, False]) for name in commands}
    return {name: round(each * 1000 * RATE_HZ / len(audio), 1) for name, each in spent_s.items()}


def run(
    scenes: Path,
    odas: Annotated[
        Path | None,
        Option(help="odaslive. Among the scenes, <array>.cfg reads in.raw, and .live.cfg `mic`."),
    ] = None,
    wide: Annotated[Path | None, Option(help="The wide model's bundle.")] = None,
    ambience: Annotated[Path | None, Option(help="A 16 kHz recording by the same array.")] = None,
    only: Annotated[list[str] | None, Option(help="The rows to measure.")] = None,
) -> Result:
    """Milliseconds of CPU for a second of audio. The first array's scenes are joined into one."""
    scene = join_scenes(scenes)
    array = scene.array
    models: dict[str, Command] = {"starter": []} | (
        {"wide": ["--model", wide.resolve()]} if wide else {}
    )

    def ours(source: str, variants: Mapping[str, Command]) -> dict[str, Command]:
        return {name: edge_run(source, array, *options) for name, options in variants.items()}

    def theirs(suffix: str) -> dict[str, Command]:
        return {"odas": [odas.resolve(), "-s", "-c", array.with_suffix(suffix)]} if odas else {}

    def live(audio: np.ndarray, variants: Mapping[str, Command] = models) -> dict[str, float]:
        return live_ms_per_s(audio, ours("alsa:mic", variants), theirs(".live.cfg"))

    def one_track() -> dict[str, float]:
        sound = [Source(sweeps(0), 0, 30)]
        audio = render(load_array(array).positions_m, sound, LOOP_S, Room(rt60_s=0.2))
        clips = ["--clips", "clips", "--clip-speech"]
        spent_ms = live(np.tile(audio, (4, 1)), {"starter": [], "with_clips": clips})
        return spent_ms | {"separation": round(spent_ms["with_clips"] - spent_ms["starter"], 1)}

    rows = {
        "scenes": lambda: live(scene.audio),
        "quiet": lambda: live(background(scene, 16)),
        **({"ambience": lambda: live(soundfile.read(ambience)[0])} if ambience else {}),
        "one_track": one_track,
        "file": lambda: file_ms_per_s(scene.audio, ours("in.wav", models) | theirs(".cfg")),
    }
    result = {"ms_per_s": {name: rows[name]() for name in only or rows}}
    if odas:
        result["times_odas"] = {
            row: {name: round(each / spent_ms["odas"], 2) for name, each in spent_ms.items()}
            for row, spent_ms in result["ms_per_s"].items()
        }
    return result
