"""Wall time, CPU and peak memory of each workstation command, on a usual and a large input."""

import shlex
import tempfile
from pathlib import Path

from edge.inference.bundle import STARTER
from tools.bench import Result
from tools.bench.command_inputs import write_inputs
from tools.bench.timing import command_usage

_STARTER = shlex.quote(str(STARTER))
_COMMANDS = "run profile compile provision doctor calibrate synth train eval export"
_TDCAM = "--model tdcam --set width=8 --set gru_units=32 --max-minutes 0.02"
_LABELS = "edge-eval --reference {0}-{1}/ref --predictions {0}-{1}/pred --metrics dcase{0}"
_SYNTH = "edge-synth clips-usual --out set-{} --array {} --minutes {}"

# In order, since later rows read what earlier ones write.
_COMMAND_LINES = {
    **{f"edge-{name} --help": f"edge-{name} --help" for name in _COMMANDS.split()},
    "edge-synth, 2 minutes": _SYNTH.format("usual", "tau-mic", 2),
    "edge-synth, 20 minutes": _SYNTH.format("large", "tau-mic", 20),
    "edge-synth, 2 minutes, 16 microphones": _SYNTH.format("wide", "uma-16", 2),
    "edge-train, tdcam, 2 minutes": f"edge-train set-usual --out tdcam-usual {_TDCAM}",
    "edge-train, tdcam, 20 minutes": f"edge-train set-large --out tdcam-large {_TDCAM}",
    "edge-train, causal, 60 clips": "edge-train clips-usual --out causal --max-minutes 0.02",
    "edge-train, causal, 600 clips": "edge-train clips-large --out more --max-minutes 0.02",
    "edge-export, causal": "edge-export causal --out causal-bundle",
    "edge-export, tdcam": "edge-export tdcam-large --out tdcam-bundle",
    "edge-eval, the starter, 30 s": f"edge-eval set-usual --model {_STARTER}",
    "edge-eval, the starter, 5 minutes": f"edge-eval set-large --model {_STARTER}",
    "edge-eval, the starter, 30 s, 16 microphones": f"edge-eval set-wide --model {_STARTER}",
    "edge-eval, tdcam, 30 s": "edge-eval set-usual --model tdcam-bundle",
    "edge-eval, tdcam, 5 minutes": "edge-eval set-large --model tdcam-bundle",
    "edge-eval, 10 files of 2019 labels": _LABELS.format(2019, "usual"),
    "edge-eval, 100 files of 2019 labels": _LABELS.format(2019, "large"),
    "edge-eval, a file of 2023 labels, 30 minutes": _LABELS.format(2023, "usual"),
    "edge-eval, a file of 2023 labels, 5 hours": _LABELS.format(2023, "large"),
    "edge-calibrate, 25 s, 4 microphones": "edge-calibrate bursts-usual.wav --out usual.toml",
    "edge-calibrate, 282 s, 16 microphones": "edge-calibrate bursts-large.wav --out large.toml",
    "edge-doctor, 25 s, 4 microphones": "edge-doctor bursts-usual.wav --array usual.toml",
    "edge-doctor, 282 s, 16 microphones": "edge-doctor bursts-large.wav --array large.toml",
}


def run() -> Result:
    with tempfile.TemporaryDirectory() as folder:
        write_inputs(Path(folder))
        return {
            title: command_usage(shlex.split(command), Path(folder))._asdict()
            for title, command in _COMMAND_LINES.items()
        }
