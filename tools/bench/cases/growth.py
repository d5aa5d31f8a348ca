"""How CPU at live pace grows with microphones, their rate, and the sources that sound at once."""

import json
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
from scipy.signal import resample_poly

from edge.demo.sounds import RATE_HZ, harmonics, seconds
from edge.events.message import Message
from firmware_config.geometry import unit_vector
from tools.bench import Result
from tools.field.rig import Scene, ms_per_s, open_rig
from tools.scenes import Room, Source, render

_ARRAYS = ((2, 16000), (4, 16000), (8, 16000), (16, 16000), (4, 48000), (16, 48000))
_AZIMUTHS_DEG = (10, 170, 80)  # A pair along the x axis can tell these apart too.
_LOOP_S, _RADIUS_M = 4, 0.05


def _sweeps(number: int) -> np.ndarray:
    """A steady sound would fade into the background, so its pitch keeps rising."""
    turns = seconds(_LOOP_S) * (4 + number) / _LOOP_S + number / 3
    return harmonics(400 * 2 ** (turns % 1), np.ones(8))


def _scene(array: Path, microphones: int, rate_hz: int, sources: int) -> Scene:
    positions = _RADIUS_M * unit_vector(np.arange(microphones) * 360 / microphones, 0)
    array.write_text(f"positions_m = {json.dumps(positions.tolist())}")
    sounding = [
        Source(_sweeps(number), 0, azimuth_deg)
        for number, azimuth_deg in enumerate(_AZIMUTHS_DEG[:sources])
    ]
    audio = render(positions, sounding, _LOOP_S, Room(rt60_s=0.2))
    return Scene(array, resample_poly(audio, rate_hz, RATE_HZ), [], rate_hz)


def _open_events(messages: list[Message]) -> int:
    return sum({"start": 1, "end": -1}.get(each["phase"], 0) for each in messages)


def run(duration: float = 6) -> Result:
    """Milliseconds of all threads for a second of audio, on a ring, with MQTT and the outbox on.

    `open` counts the events that were open at the end, which should be the sources.
    """
    result = {}
    for microphones, rate_hz in _ARRAYS:
        with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
            rigs = []
            for sources in range(len(_AZIMUTHS_DEG) + 1):
                scene = _scene(Path(folder, "ring.toml"), microphones, rate_hz, sources)
                rigs.append(stack.enter_context(open_rig(scene)))
                rigs[-1].start()
            time.sleep(1)
            result[f"{microphones} microphones at {rate_hz} Hz"] = {
                "ms_for_0_to_3_sources": ms_per_s([rig.process for rig in rigs], duration),
                "open": [_open_events(rig.printed) for rig in rigs],
            }
    return result
