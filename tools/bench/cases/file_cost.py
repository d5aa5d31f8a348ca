"""CPU of edge-run on a folder of scenes, and ODAS's CPU in the same run."""

import tempfile
from collections import defaultdict
from pathlib import Path
from statistics import median
from typing import Annotated, Any

import numpy as np
import soundfile
from typer import Option

from edge.demo.sounds import RATE_HZ
from tools.bench import Result
from tools.bench.timing import command_usage
from tools.scene_files import array_path, scene_paths

_ROUNDS = 3


def compare(audio: np.ndarray, commands: dict[str, list[Any]], folder: Path) -> dict[str, float]:
    """Milliseconds for each second of audio, less what a tenth of a second takes: the start-up."""
    times: dict[tuple[str, bool], list[float]] = defaultdict(list)
    for whole in [True, False] * _ROUNDS:
        samples = audio if whole else audio[: RATE_HZ // 10]
        soundfile.write(folder / "in.wav", samples, RATE_HZ)
        samples.tofile(folder / "in.raw")
        for name, command in commands.items():
            times[name, whole].append(command_usage(command, folder).cpu_s)
    spent_s = {name: median(times[name, True]) - median(times[name, False]) for name in commands}
    return {name: round(each * 1000 * RATE_HZ / len(audio), 2) for name, each in spent_s.items()}


def run(
    scenes: Path,
    odas: Annotated[
        Path | None,
        Option(help="An odaslive program. <array>.cfg, among the scenes, must read in.raw."),
    ] = None,
) -> Result:
    """Each array's 16 kHz scenes are joined into one file."""
    audio_by_array = defaultdict(list)
    for wav in scene_paths(scenes.resolve()):
        audio_by_array[array_path(wav)].append(soundfile.read(wav, dtype="int16")[0])
    cpu = {}
    with tempfile.TemporaryDirectory() as folder:
        for array, parts in audio_by_array.items():
            audio = np.concatenate(parts)
            commands = {
                "edge_seld": ["edge-run", "in.wav", "--array", array, "--backend", "onnxruntime"]
            }
            if odas:
                commands["odas"] = [odas.resolve(), "-s", "-c", array.with_suffix(".cfg")]
            cpu[array.stem] = {
                "microphones": audio.shape[1],
                **compare(audio, commands, Path(folder)),
            }
    return {"cpu_ms_per_audio_s": cpu}
