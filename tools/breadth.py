"""Wall time, CPU and peak memory of each workstation command, on a usual and a large input."""

import os
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path

_ROOT = Path(__file__).parents[1]
_STARTER = shlex.quote(str(_ROOT / "edge/starter"))
_COMMANDS = "run profile compile provision doctor calibrate synth train eval export"
_TDCAM = "--model tdcam --set width=8 --set gru_units=32 --max-minutes 0.02"
_FEATURES = "python -m tools.breadth_features"
_LABELS = "edge-eval --reference {0}-{1}/ref --predictions {0}-{1}/pred --metrics dcase{0}"
_SYNTH = "edge-synth clips-usual --out set-{} --array {} --minutes {}"

# In order, since later rows read what earlier ones write.
CASES = {
    **{f"`edge-{name} --help`": f"edge-{name} --help" for name in _COMMANDS.split()},
    "`edge-synth`, 2 minutes": _SYNTH.format("usual", "tau-mic", 2),
    "`edge-synth`, 20 minutes": _SYNTH.format("large", "tau-mic", 20),
    "`edge-synth`, 2 minutes, 16 microphones": _SYNTH.format("wide", "uma-16", 2),
    "Features, 2 minutes": f"{_FEATURES} set-usual",
    "Features, 20 minutes": f"{_FEATURES} set-large",
    "Features, 2 minutes, 16 microphones": f"{_FEATURES} set-wide",
    "`edge-train`, `tdcam`, 2 minutes": f"edge-train set-usual --out tdcam-usual {_TDCAM}",
    "`edge-train`, `tdcam`, 20 minutes": f"edge-train set-large --out tdcam-large {_TDCAM}",
    "`edge-train`, `causal`, 60 clips": "edge-train clips-usual --out causal --max-minutes 0.02",
    "`edge-train`, `causal`, 600 clips": "edge-train clips-large --out more --max-minutes 0.02",
    "`edge-export`, `causal`": "edge-export causal --out causal-bundle",
    "`edge-export`, `tdcam`": "edge-export tdcam-large --out tdcam-bundle",
    "`edge-eval`, the starter, 30 s": f"edge-eval set-usual --model {_STARTER}",
    "`edge-eval`, the starter, 5 minutes": f"edge-eval set-large --model {_STARTER}",
    "`edge-eval`, the starter, 30 s, 16 microphones": f"edge-eval set-wide --model {_STARTER}",
    "`edge-eval`, `tdcam`, 30 s": "edge-eval set-usual --model tdcam-bundle",
    "`edge-eval`, `tdcam`, 5 minutes": "edge-eval set-large --model tdcam-bundle",
    "`edge-eval`, 10 files of 2019 labels": _LABELS.format(2019, "usual"),
    "`edge-eval`, 100 files of 2019 labels": _LABELS.format(2019, "large"),
    "`edge-eval`, a file of 2023 labels, 30 minutes": _LABELS.format(2023, "usual"),
    "`edge-eval`, a file of 2023 labels, 5 hours": _LABELS.format(2023, "large"),
    "`edge-calibrate`, 25 s, 4 microphones": "edge-calibrate bursts-usual.wav --out usual.toml",
    "`edge-calibrate`, 282 s, 16 microphones": "edge-calibrate bursts-large.wav --out large.toml",
    "`edge-doctor`, 25 s, 4 microphones": "edge-doctor bursts-usual.wav --array usual.toml",
    "`edge-doctor`, 282 s, 16 microphones": "edge-doctor bursts-large.wav --array large.toml",
}


def measure(command: str, folder: Path) -> tuple[float, float, float]:
    """Seconds of wall time, seconds of CPU with all workers, and MB of the largest process.

    A process starts with its parent's peak memory, which is why this module imports so little.
    """
    name, *arguments = shlex.split(command)
    homes = {"XDG_CACHE_HOME": str(folder / "cache"), "XDG_STATE_HOME": str(folder / "state")}
    with tempfile.TemporaryFile("w+") as output:
        began_s = time.perf_counter()
        process = subprocess.Popen(
            [Path(sys.executable).with_name(name), *arguments],
            cwd=folder,
            env=os.environ | homes | {"PYTHONPATH": str(_ROOT)},
            stdout=output,
            stderr=output,
        )
        _, process.returncode, usage = os.wait4(process.pid, 0)
        wall_s = time.perf_counter() - began_s
        if process.returncode:
            output.seek(0)
            sys.exit(f"{command} failed:\n{output.read()}")
    return wall_s, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        measure("python -m tools.breadth_inputs", Path(name))
        print("| Command and input | Wall, s | CPU, s | Memory, MB |\n|---|---|---|---|")
        for title, command in CASES.items():
            wall_s, cpu_s, peak_mb = measure(command, Path(name))
            print(f"| {title} | {wall_s:.1f} | {cpu_s:.1f} | {peak_mb:.0f} |", flush=True)


if __name__ == "__main__":
    main()
