"""Start-up, a long file, and blocks from tiny to huge: time and memory of what runs on a device."""

import tempfile
import time
import tracemalloc
from pathlib import Path
from statistics import median

import numpy as np
import soundfile

from edge import Listener
from edge.demo.scene import DEMO_ARRAY, SCENE_S, render_scene
from edge.demo.sounds import RATE_HZ
from firmware_config.array_file import PRESETS, load_array
from tools.bench import Result
from tools.bench.timing import command_usage, cpu_ms_per_audio_s
from tools.field.rig import Scene, open_rig

_COMMANDS = ("edge-run", "edge-profile")
_BLOCKS = (1, 16, 160, 1024, 16000)
_HUGE_SCENES = 20
_STARTS = 3


def _on_file(program: str, audio: np.ndarray, repeats: int = 1) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        wav = Path(folder, "in.wav")
        with soundfile.SoundFile(wav, "w", RATE_HZ, audio.shape[1]) as file:
            for _ in range(repeats):
                file.write(audio)
        return command_usage([program, wav, "--array", DEMO_ARRAY], Path(folder))._asdict()


def _first_live_block_s(audio: np.ndarray) -> float:
    """With MQTT and the outbox on. The watchdog is first fed when a block has been through."""
    with open_rig(Scene(PRESETS[DEMO_ARRAY], audio, [])) as rig:
        began_s = time.monotonic()
        rig.start()
        time.sleep(0.5)
        return round(rig.systemd.times("WATCHDOG=1")[0] - began_s, 2)


def _in_blocks(listener: Listener, audio: np.ndarray, size: int) -> float:
    listener.reset()
    blocks = np.split(audio, range(size, len(audio), size))
    contender = {"blocks": lambda: [*map(listener.process, blocks)]}
    return cpu_ms_per_audio_s(contender, len(audio) / RATE_HZ)["blocks"]


def _blocks(audio: np.ndarray) -> dict[str, float]:
    """By samples a call. The memory is what the huge call takes beyond its input."""
    with Listener(DEMO_ARRAY) as listener:
        result = {str(size): _in_blocks(listener, audio, size) for size in _BLOCKS}
        huge = np.tile(audio, (_HUGE_SCENES, 1))
        result[str(len(huge))] = _in_blocks(listener, huge, len(huge))
        tracemalloc.start()
        listener.process(huge)
        result["huge_peak_mb"] = round(tracemalloc.get_traced_memory()[1] / 1e6, 1)
        tracemalloc.stop()
    return result


def run(minutes: float = 60) -> Result:
    """On the demo's scene, over and over. It needs GNU time."""
    audio = render_scene(load_array(DEMO_ARRAY)).astype(np.float32)
    start_up_s = {
        program: median(_on_file(program, audio[: RATE_HZ // 4])["wall_s"] for _ in range(_STARTS))
        for program in _COMMANDS
    }
    start_up_s["edge-run, live"] = median(_first_live_block_s(audio) for _ in range(_STARTS))
    repeats = round(minutes * 60 / SCENE_S)
    return {
        "start_up_s": start_up_s,
        "long_file": {program: _on_file(program, audio, repeats) for program in _COMMANDS},
        "int16_blocks_ms_per_audio_s": _blocks((audio * 32767).astype(np.int16)),
        "float_blocks_ms_per_audio_s": _blocks(audio),
    }
