"""The CPU that watching the microphones takes, beside that of the whole pipeline."""

import time
from collections.abc import Callable

import numpy as np

from edge import Listener
from edge.commands.command_line import print_result, run_command
from edge.demo.scene import SCENE_S, render_scene
from edge.demo.sounds import RATE_HZ
from edge.frontend.stream import SpectrumStream
from edge.health.monitor import Monitor
from edge.localize.block import BLOCK_FRAMES
from firmware_config.geometry import Geometry


def _least_ms_per_s(work: Callable[[], object], rounds: int) -> float:
    spent_s = []
    for _ in range(rounds):
        start = time.process_time()
        work()
        spent_s.append(time.process_time() - start)
    return round(min(spent_s) * 1000 / SCENE_S, 2)


def _costs(listener: Listener, audio: np.ndarray, rounds: int) -> dict[str, float]:
    settings, blocks = listener.bundle.manifest.front_end, round(SCENE_S / listener.block_s)
    pieces = np.array_split(np.rint(audio * 32767).astype(np.int16), blocks)
    front_end = SpectrumStream(settings, listener.array, RATE_HZ, BLOCK_FRAMES)
    inputs = [(piece, front_end.process(piece)) for piece in pieces]
    monitor = Monitor(Geometry(listener.array), settings, RATE_HZ)
    listener.reset()
    return {
        "health": _least_ms_per_s(lambda: [[*monitor.process(*each)] for each in inputs], rounds),
        "pipeline": _least_ms_per_s(lambda: [listener.process(each) for each in pieces], rounds),
    }


def measure(array: str = "tau-mic", rounds: int = 5) -> None:
    """In ms a second of audio, given a block at a time. The array must have no spare channels."""
    with Listener(array) as listener:
        scene = render_scene(listener.array)
        quiet = np.resize(scene[: RATE_HZ - 1], scene.shape)
        cases = {"demo": scene, "quiet": quiet, "zeros": 0 * scene}
        print_result({name: _costs(listener, audio, rounds) for name, audio in cases.items()})


if __name__ == "__main__":
    run_command(measure)
