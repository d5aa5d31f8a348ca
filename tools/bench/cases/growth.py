"""How CPU at live pace grows with microphones, their rate, and the sources that sound at once."""

import json
import tempfile
from pathlib import Path

import numpy as np
from scipy.signal import resample_poly

from edge.demo.sounds import RATE_HZ
from firmware_config.geometry import unit_vector
from tools.bench import Result
from tools.bench.live import LOOP_S, edge_run, live_ms_per_s, sweeps
from tools.scenes import Room, Source, render

_ARRAYS = ((2, 16000), (4, 16000), (8, 16000), (16, 16000), (4, 48000), (16, 48000))
_AZIMUTHS_DEG = (10, 170, 80)  # A pair along the x axis can tell these apart too.
_RADIUS_M = 0.05


def _ms_per_s(microphones: int, rate_hz: int, sources: int) -> float:
    positions = _RADIUS_M * unit_vector(np.arange(microphones) * 360 / microphones, 0)
    sounding = [Source(sweeps(n), 0, azimuth) for n, azimuth in enumerate(_AZIMUTHS_DEG[:sources])]
    audio = resample_poly(render(positions, sounding, LOOP_S, Room(rt60_s=0.2)), rate_hz, RATE_HZ)
    with tempfile.TemporaryDirectory() as folder:
        array = Path(folder, "ring.toml")
        array.write_text(f"positions_m = {json.dumps(positions.tolist())}")
        return live_ms_per_s(audio, {"": edge_run("alsa:mic", array)}, rate_hz=rate_hz)[""]


def run() -> Result:
    """Milliseconds of CPU for a second of audio on a ring, with no source, one and three."""
    return {
        f"{microphones} microphones at {rate_hz} Hz": [
            _ms_per_s(microphones, rate_hz, sources) for sources in (0, 1, 3)
        ]
        for microphones, rate_hz in _ARRAYS
    }
