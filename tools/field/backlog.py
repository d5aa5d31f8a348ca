"""Drain a long queue while edge-run listens. Does it come in order, with no overrun?"""

import json
import time
from contextlib import closing
from pathlib import Path

from edge import Listener
from edge.commands.command_line import print_result, run_command
from edge.demo.sounds import RATE_HZ
from edge.profile.measure import memory_mb
from edge.publish.outbox import Outbox
from edge.publish.outbox_file import Row
from firmware_config.errors import CheckFailed
from firmware_config.settings import Settings
from tests.support.broker import parsed, wait_until
from tools.field.rig import DEVICE, cpu_s, join_scenes, open_rig


def backlog(scenes: Path, count: int = 100_000) -> None:
    """The queue is filled with the messages of the scenes' first 40 s, over and over."""
    scene = join_scenes(scenes)
    with closing(Listener(scene.array, name=DEVICE)) as listener:
        samples = listener.process(scene.audio[: 40 * RATE_HZ])
    queued = [samples[seq % len(samples)] | {"seq": seq} for seq in range(count)]
    with open_rig(scene) as rig:
        path, quota_bytes = rig.state_dir / "outbox", Settings().outbox_mb * 1e6
        with closing(Outbox(path, quota_bytes, DEVICE, rig.broker.url, live=True)) as outbox:
            for start in range(0, count, 100):
                group = queued[start : start + 100]
                outbox.add([Row(json.dumps(m).encode(), m["phase"] == "update") for m in group])
        size_mb = sum(file.stat().st_size for file in path.iterdir()) / 1e6
        rig.start()
        wait_until(lambda: rig.events)
        began_s, began_cpu_s = time.monotonic(), cpu_s(rig.process.pid)
        wait_until(lambda: len(rig.events) >= count, timeout_s=count / 100 + 20)
        drain_s, drain_cpu_s = time.monotonic() - began_s, cpu_s(rig.process.pid) - began_cpu_s
        peak_mb = memory_mb("VmHWM", str(rig.process.pid))
        rig.stop()
        wait_until(lambda: rig.status["state"] == "stopped")
    in_order = parsed(rig.events) == queued + rig.printed
    latencies = [each["latency_ms"] for each in parsed(rig.statuses) if each["latency_ms"]]
    print_result(
        {
            "queued": count,
            "outbox_mb": round(size_mb, 1),
            "heard_meanwhile": len(rig.printed),
            "all_in_order_and_once": in_order,
            "drain_s": round(drain_s, 1),
            "drain_cpu_s": round(drain_cpu_s, 1),
            "overruns": rig.status["overruns"],
            "worst_latency_ms": max(each["worst"] for each in latencies),
            "peak_memory_mb": peak_mb,
        }
    )
    if not in_order or rig.status["overruns"]:
        raise CheckFailed("the drain broke a promise; see the figures")


if __name__ == "__main__":
    run_command(backlog)
