import json
import os
import subprocess
import sys
import time

import pytest

from edge.audio.file import FileSource
from edge.profile.metered import MeteredSource
from edge.profile.stages import StageTimer
from edge.profile.tegrastats import parse_line
from tests.support.commands import assert_refused, run
from tests.support.events import one_burst

# Written to tegrastats' format; not captured from a device.
ORIN_LINE = (
    "01-02-2027 09:14:03 RAM 2100/7620MB (lfb 4x4MB) SWAP 0/3810MB (cached 0MB) CPU [14%@1510,off] "
    "EMC_FREQ 2%@2133 GR3D_FREQ 37%@[305] cpu@52.5C CV0@-256C GPU@49C VDD_IN 5120mW/4980mW"
)


def report_of(*arguments, env=None):
    result = run("edge-profile", *arguments, env=env)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def test_every_stage_is_timed_and_drawn(tmp_path):
    report = report_of("--duration", 8, "--array", "uma-8", "--plot", tmp_path / "plot.png")
    latency = report["latency_ms"]
    assert list(latency) == [
        *("front_end", "health", "localise", "naming_features", "network", "events", "publish"),
        "end_to_end",
        "to_message",
    ]
    assert all(0 <= e["p50"] <= e["p95"] <= e["p99"] <= e["worst"] > 0 for e in latency.values())
    assert (report["audio_s"], latency["end_to_end"]["count"], report["microphones"]) == (8, 125, 7)
    assert latency["to_message"]["count"] == report["messages"] > 0
    assert report["algorithmic_delay_ms"]["block"] == 64
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")


def test_a_card_is_profiled_with_power_from_tegrastats(card, square_file, tmp_path):
    (tmp_path / "tegrastats").write_text(f"#!/bin/sh\necho '{ORIN_LINE}'\nexec sleep 60\n")
    (tmp_path / "tegrastats").chmod(0o755)
    env = card(one_burst(onset_s=0.5)) | {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    report = report_of("alsa:mic", "--array", square_file, "--duration", 1, env=env)
    assert report["pace"] == "live"
    assert report["tegrastats"]["power_mw"] == {"vdd_in": {"mean": 5120, "most": 5120}}


def test_a_file_at_live_pace_overruns_a_slow_reader(burst_file):
    with MeteredSource(FileSource(burst_file), 0.064, True, StageTimer()) as source:
        total = 0
        for chunk in source:
            time.sleep(1.3 if total == 0 else 0)
            total += len(chunk.samples) + chunk.lost_before
            assert chunk.end_utc_s <= time.time() + 0.001
    assert source.overruns >= 1
    assert total == 48000


def test_tegrastats_lines():
    assert parse_line(ORIN_LINE) == {
        "power_mw": {"vdd_in": 5120},
        "temperature_c": {"cpu": 52.5, "gpu": 49},
        "load_percent": {"gr3d": 37},
    }
    assert parse_line("VDD_GPU_SOC 2389mW/2389mW/3000mW")["power_mw"] == {"vdd_gpu_soc": 2389}


def test_a_bad_plot_name_is_refused():
    assert_refused(run("edge-profile", "--plot", "plot.doc"), ".png")


@pytest.mark.parametrize(("budget_ms", "status"), [(60000, 0), (0.001, 1)])
def test_the_sweep_fails_when_the_budget_is_missed(budget_ms, status):
    options = f"--backend onnxruntime --duration 2 --budget-ms {budget_ms}".split()
    result = subprocess.run(
        [sys.executable, "-m", "tools.latency_sweep", *options], capture_output=True
    )
    assert result.returncode == status
    assert [row["in_budget"] for row in json.loads(result.stdout).values()] == [not status] * 3
