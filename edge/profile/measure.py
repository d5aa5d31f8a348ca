"""Run the real pipeline over a source, and gather its figures."""

import json
import re
import time
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from edge.audio.source import Source
from edge.events.message import Message
from edge.pipeline.listener import Listener
from edge.profile.metered import MeteredSource
from edge.profile.stages import StageTimer
from edge.profile.tegrastats import Tegrastats
from edge.service.feed import feed
from firmware_config.errors import EdgeError


class Profile(NamedTuple):
    report: dict[str, Any]
    samples_ms: dict[str, list[float]]


def percentiles(samples_ms: list[float]) -> dict[str, float]:
    values = np.percentile(samples_ms, [50, 95, 99, 100]).round(3).tolist()
    return dict(zip(("p50", "p95", "p99", "worst"), values, strict=True)) | {
        "count": len(samples_ms)
    }


def memory_mb(field: str = "VmRSS", process: str = "self") -> float:
    """`VmRSS` is what is resident now, and `VmHWM` the most that has been."""
    found = re.search(rf"{field}:\s*(\d+)", Path("/proc", process, "status").read_text())
    assert found
    return round(int(found[1]) * 1024 / 1e6, 1)


def measure(source: Source, listener: Listener, duration_s: float | None, paced: bool) -> Profile:
    """Messages are serialised and then dropped, so that no subscriber takes them for real."""
    timer, to_message_ms = StageTimer(), []
    listener.stages.watch(timer.stage_done)
    metered = MeteredSource(source, listener.block_s, paced, timer)

    def hand_over(message: Message) -> None:
        json.dumps(message)
        timer.stage_done("publish")
        to_message_ms.append((time.time() - metered.captured_utc_s) * 1000)

    with Tegrastats() as tegrastats:
        cpu_start, wall_start = time.process_time(), time.perf_counter()
        feed(metered, listener, hand_over, duration_s)
        cpu_s, wall_s = time.process_time() - cpu_start, time.perf_counter() - wall_start
    if not metered.end_to_end_ms:
        raise EdgeError(f"{source.name}: too little audio to time; give it a second or more")
    samples_ms = timer.samples_ms | {
        "end_to_end": metered.end_to_end_ms,
        "to_message": to_message_ms,
    }
    samples_ms = {stage: samples for stage, samples in samples_ms.items() if samples}
    compute_s = sum(map(sum, timer.samples_ms.values())) / 1000
    manifest = listener.bundle.manifest
    waits = {"naming_step": manifest.step_frames}
    if manifest.fixed_array:
        waits = {
            "hop": manifest.fixed_array.hop_frames,
            "lookahead": manifest.fixed_array.lookahead_frames,
        }
    report = {
        "source": source.name,
        "pace": "live" if metered.live else "file",
        "model": manifest.model,
        "backend": listener.backend.name,
        "precision": listener.backend.precision,
        "microphones": listener.array.microphones,
        "audio_s": round(metered.audio_s, 2),
        "messages": len(to_message_ms),
        "latency_ms": {stage: percentiles(samples) for stage, samples in samples_ms.items()},
        "algorithmic_delay_ms": {
            "block": round(listener.block_s * 1000, 1),
            "half_window_and_resampler": round(listener.front_end.delay_s * 1000, 1),
            **{name: round(n * manifest.front_end.hop_s * 1000, 1) for name, n in waits.items()},
        },
        "real_time_factor": round(compute_s / metered.audio_s, 5),
        "cpu_ms_per_audio_s": round(cpu_s / metered.audio_s * 1000, 2),
        "cpu_percent_of_a_core": round(cpu_s / wall_s * 100, 1),
        "peak_memory_mb": memory_mb("VmHWM"),
        "overruns": metered.overruns,
        "tegrastats": tegrastats.summary(),
    }
    return Profile(report, samples_ms)
