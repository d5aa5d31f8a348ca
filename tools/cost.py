"""CPU of edge-run on a folder of scenes, and ODAS's CPU in the same run."""

import resource
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from statistics import median
from typing import Annotated, Any

import numpy as np
import soundfile
from typer import Option

from edge.commands.command_line import print_result, run_command
from edge.demo.sounds import RATE_HZ
from tools.scene_files import array_path, scene_paths

_EDGE_RUN = Path(sys.executable).with_name("edge-run")
_ROUNDS = 3


def cpu_s(command: list[Any], folder: Path) -> float:
    """Of all the command's threads, in user and in system mode."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def compare(audio: np.ndarray, commands: dict[str, list[Any]], folder: Path) -> dict[str, float]:
    """Milliseconds for each second of audio, less what a tenth of a second takes: the start-up."""
    times: dict[tuple[str, bool], list[float]] = defaultdict(list)
    for whole in [True, False] * _ROUNDS:
        samples = audio if whole else audio[: RATE_HZ // 10]
        soundfile.write(folder / "in.wav", samples, RATE_HZ)
        samples.tofile(folder / "in.raw")
        for name, command in commands.items():
            times[name, whole].append(cpu_s(command, folder))
    spent_s = {name: median(times[name, True]) - median(times[name, False]) for name in commands}
    return {name: round(each * 1000 * RATE_HZ / len(audio), 2) for name, each in spent_s.items()}


def cost(
    scenes: Path,
    odas: Annotated[
        Path | None,
        Option(help="An odaslive program. <array>.cfg, among the scenes, must read in.raw."),
    ] = None,
) -> None:
    """Each array's 16 kHz scenes are joined into one file."""
    audio_by_array = defaultdict(list)
    for wav in scene_paths(scenes.resolve()):
        audio_by_array[array_path(wav)].append(soundfile.read(wav, dtype="int16")[0])
    cpu = {}
    with tempfile.TemporaryDirectory() as folder:
        for array, parts in audio_by_array.items():
            audio = np.concatenate(parts)
            commands = {
                "edge_seld": [_EDGE_RUN, "in.wav", "--array", array, "--backend", "onnxruntime"]
            }
            if odas:
                commands["odas"] = [odas.resolve(), "-s", "-c", array.with_suffix(".cfg")]
            cpu[array.stem] = {
                "microphones": audio.shape[1],
                **compare(audio, commands, Path(folder)),
            }
    print_result({"cpu_ms_per_audio_s": cpu})


if __name__ == "__main__":
    run_command(cost)
