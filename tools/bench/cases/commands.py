"""Wall time, CPU and peak memory of each command, on a usual and a large input."""

import shlex
import tempfile
from pathlib import Path
from typing import Annotated

from typer import Option

from edge.demo.scene import DEMO_ARRAY
from edge.inference.bundle import STARTER
from firmware_config.errors import EdgeError
from tools.bench import Result
from tools.bench.cases import hub_load
from tools.bench.command_inputs import (
    SIZES,
    write_listening_inputs,
    write_mistakes,
    write_training_inputs,
)
from tools.bench.timing import command_usage

_STARTER = shlex.quote(str(STARTER))
_COMMANDS = "run hub profile compile provision doctor calibrate synth train eval export"
_TDCAM = "--model tdcam --set width=8 --set gru_units=32 --max-minutes 0.02"
_LABELS = "edge-eval --reference {0}-{1}/ref --predictions {0}-{1}/pred --metrics dcase{0}"
_SYNTH = "edge-synth clips-usual --out set-{} --array {} --minutes {}"
_HUB_S = 10

# In order, since later rows read what earlier ones write.
_TRAINING_LINES = {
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


def _in_both_sizes(title: str, usual: int, command: str) -> dict[str, str]:
    return {title.format(usual * times): command.format(size) for size, times in SIZES.items()}


def _listening_lines(wide: bool) -> dict[str, str]:
    rows = [
        ("{} minutes", 2, "{0}.wav"),
        ("filters, {} minutes", 2, "{0}.wav --config filters-{0}.toml"),
        ("--tracks, {} minutes", 2, "{0}.wav --tracks {0}.jsonl"),
        ("--clips, {} minutes", 2, "{0}.wav --clips saved-{0}"),
        ("--clips, one sound of {} minutes", 1, "endless-{0}.wav --clips long-{0} --clip-speech"),
        ("--clips, {} old clips", 2000, "usual.wav --clips old-{0} --config quota-{0}.toml"),
        ("--csv, {} recordings", 10, "recordings-{0} --csv {0}.csv"),
        *[("the wide model, {} minutes", 2, "{0}.wav --model wide")] * wide,
    ]
    lines: dict[str, str] = {}
    for title, usual, options in rows:
        command = f"edge-run {options} --array {DEMO_ARRAY} --backend onnxruntime"
        lines |= _in_both_sizes(f"edge-run, {title}", usual, command)
    return lines


def _mistakes_lines(wide: bool) -> dict[str, str]:
    lines: dict[str, str] = {}
    for name, start in [("the starter", _STARTER), *[("the wide model", "wide")] * wide]:
        out = f"fixed-{len(lines)}-{{0}}"
        command = f"edge-train wrong-{{0}} --start {start} --out {out} --max-minutes 0.02"
        lines |= _in_both_sizes(f"edge-train, {name}, {{}} mistakes", 15, command)
    return lines


def _hub_rows() -> Result:
    rows = {}
    for times in SIZES.values():
        rows[f"edge-hub, {100 * times} devices"] = hub_load.run(100 * times, 50 * times, _HUB_S)
        rows[f"edge-hub, {3 * times} devices hear each sound"] = hub_load.run(
            100, 18 * times, _HUB_S, hearers=3 * times
        )
    return rows


def run(
    backbone: Annotated[
        Path | None, Option(help="Google's YAMNet file, for the wide model's rows.")
    ] = None,
    only: Annotated[
        list[str] | None, Option(help="Groups of rows: training, listening, mistakes or hub.")
    ] = None,
) -> Result:
    groups = {
        "training": (write_training_inputs, _TRAINING_LINES),
        "listening": (write_listening_inputs, _listening_lines(bool(backbone))),
        "mistakes": (write_mistakes, _mistakes_lines(bool(backbone))),
    }
    chosen = only or [*groups, "hub"]
    if unknown := set(chosen) - {*groups, "hub"}:
        raise EdgeError(f"{min(unknown)}: no such group; use {', '.join(groups)} or hub")
    lines = {}
    if backbone:
        export = ["edge-export", "wide", "--out", "wide", "--backbone", str(backbone.resolve())]
        lines["edge-export wide"] = shlex.join(export)
    with tempfile.TemporaryDirectory() as folder:
        for name, (write_inputs, group_lines) in groups.items():
            if name in chosen:
                write_inputs(Path(folder))
                lines |= group_lines
        rows = {
            title: command_usage(shlex.split(command), Path(folder))._asdict()
            for title, command in lines.items()
        }
    return {**rows, **(_hub_rows() if "hub" in chosen else {})}
