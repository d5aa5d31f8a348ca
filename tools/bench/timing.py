"""The two ways in which cases are timed: a call in this process, or a whole command."""

import os
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from statistics import median
from typing import NamedTuple

from threadpoolctl import threadpool_limits

from firmware_config.provision.programs import run_program


def cpu_ms_per_audio_s(
    contenders: Mapping[str, Callable[[], object]], audio_s: float, rounds: int = 1
) -> dict[str, float]:
    """The median, on one thread. The contenders take turns, so that they meet the same machine."""
    spent_s = defaultdict(list)
    with threadpool_limits(1):
        for name, contender in [*contenders.items()] * rounds:
            began_s = time.process_time()
            contender()
            spent_s[name].append(time.process_time() - began_s)
    return {name: round(median(each) * 1000 / audio_s, 2) for name, each in spent_s.items()}


class Usage(NamedTuple):
    wall_s: float
    cpu_s: float  # Of all threads and workers, in user and in system mode.
    peak_mb: int  # Of the largest process.


def command_usage(command: Sequence[str | Path], folder: Path) -> Usage:
    """Run a command in `folder`, which also holds its cache and state.

    GNU time starts it, because a child of this process would count our memory as its own.
    """
    environment = os.environ | {
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        "PYTHONPATH": str(Path(__file__).parents[2]),
        "XDG_CACHE_HOME": str(folder / "cache"),
        "XDG_STATE_HOME": str(folder / "state"),
    }
    with tempfile.NamedTemporaryFile("r") as report:
        timed = ["time", "-o", report.name, "-f", "%e %U %S %M", *command]
        run_program(timed, f"{command[0]} failed", cwd=folder, env=environment)
        wall_s, user_s, system_s, peak_kb = map(float, report.read().split())
    return Usage(wall_s, round(user_s + system_s, 2), round(peak_kb * 1024 / 1e6))
