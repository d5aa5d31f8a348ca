"""Profile every model, back end and precision, and fail if one misses the latency budget."""

import json
import subprocess
import sys
from itertools import product
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from edge.commands.command_line import print_result, run_command
from edge.inference.bundle import STARTER
from edge.inference.manifest import PRECISIONS
from firmware_config.errors import CheckFailed

_BACKENDS = ("onnxruntime", "tensorrt")


def profile(arguments: list[str]) -> dict[str, Any]:
    """Each run has its own process, so that none inherits another's memory or warm caches."""
    command = [str(Path(sys.executable).with_name("edge-profile")), "--json", *arguments]
    run = subprocess.run(command, capture_output=True, text=True)
    if run.returncode:
        return {"error": run.stderr.strip().rpartition("\n")[2]}
    report = json.loads(run.stdout)
    latency = report["latency_ms"]
    return {
        "end_to_end_p50_ms": latency["end_to_end"]["p50"],
        "end_to_end_p99_ms": latency["end_to_end"]["p99"],
        "network_p50_ms": latency.get("network", {}).get("p50"),
        **{key: report[key] for key in ("cpu_ms_per_audio_s", "peak_memory_mb", "overruns")},
    }


def sweep(
    bundles: Annotated[list[Path] | None, Argument(help="The starter by default.")] = None,
    backend: Annotated[list[str] | None, Option(help="Both by default.")] = None,
    budget_ms: Annotated[float, Option(help="For the p99 from capture to hand-over.")] = 16,
    source: str | None = None,
    array: str | None = None,
    duration: float = 30,
    live: bool = False,
) -> None:
    """A combination that cannot run has missed the budget."""
    shared = ["--duration", str(duration), *["--live"] * live]
    shared += [source] if source else []
    shared += ["--array", array] if array else []
    rows = {}
    for bundle, name, precision in product(bundles or [STARTER], backend or _BACKENDS, PRECISIONS):
        row = profile(
            [*shared, "--model", str(bundle), "--backend", name, "--precision", precision]
        )
        met = "error" not in row and row["end_to_end_p99_ms"] <= budget_ms and not row["overruns"]
        rows[f"{bundle if bundles else 'starter'} {name} {precision}"] = row | {"in_budget": met}
    print_result(rows)
    if missed := [name for name, row in rows.items() if not row["in_budget"]]:
        raise CheckFailed(f"over the budget of {budget_ms:g} ms, or not run: {', '.join(missed)}")


if __name__ == "__main__":
    run_command(sweep)
