"""The CPU of programs that listen side by side to the test card, which wakes each every 64 ms."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing
from pathlib import Path

import numpy as np

from edge.demo.sounds import RATE_HZ, harmonics, seconds
from tests.support.broker import Mosquitto
from tests.support.card import build_card, load_card
from tests.support.systemd import NotifySocket
from tools.field.rig import ms_per_s

Command = Sequence[str | Path]
LOOP_S = 4
_PERIOD_S, _WARM_UP_S = 0.064, 2


def edge_run(source: str, array: Path, *options: str | Path) -> Command:
    program = Path(sys.executable).with_name("edge-run")
    return [program, source, "--array", array, "--backend", "onnxruntime", *options]


def sweeps(number: int) -> np.ndarray:
    """A sound that loops without a break, and that no two numbers share."""
    turns = seconds(LOOP_S) * (4 + number) / LOOP_S + number / 3
    return harmonics(400 * 2 ** (turns % 1), np.ones(8))


def live_ms_per_s(
    audio: np.ndarray,
    ours: Mapping[str, Command],
    others: Mapping[str, Command] = {},
    rate_hz: int = RATE_HZ,
) -> dict[str, float]:
    """Of all threads, over one whole loop of `audio` as `alsa:mic`. Ours publish to a broker."""
    with tempfile.TemporaryDirectory() as name, ExitStack() as stack:
        folder = Path(name)
        period = round(_PERIOD_S * rate_hz)
        env = os.environ | load_card(build_card(folder), folder, audio, rate_hz, "S16_LE", period)
        (folder / "looped").touch()
        broker = stack.enter_context(closing(Mosquitto(folder)))
        broker.start()
        systemd = stack.enter_context(closing(NotifySocket()))
        env |= systemd.env | {"WATCHDOG_USEC": "30000000"}
        commands = {
            name: [*command, "--mqtt", broker.url, "--name", f"n{n}", "--state-dir", f"state{n}"]
            for n, (name, command) in enumerate(ours.items())
        }
        processes = {}
        for name, command in {**commands, **others}.items():
            process = subprocess.Popen(command, cwd=folder, env=env, stdout=subprocess.DEVNULL)
            processes[name] = stack.enter_context(process)
            stack.callback(process.kill)
        while len(systemd.times("READY=1")) < len(ours):
            ms_per_s(list(processes.values()), 0.1)  # It raises if one has stopped.
        time.sleep(_WARM_UP_S)
        spent_ms = ms_per_s(list(processes.values()), len(audio) / rate_hz)
    return dict(zip(processes, spent_ms, strict=True))
