"""At live pace, on a card whose clock is 100 ppm fast: memory, times, and onset to receipt."""

import json
import time
from datetime import datetime
from pathlib import Path

from edge.commands.command_line import print_result, run_command
from edge.profile.measure import memory_mb, percentiles
from tests.support.broker import wait_until
from tools.field.rig import join_scenes, open_rig, shifted, written_bytes
from tools.field.soak import first_and_last_tenth, pair_up, soak_report

_SPEED = 1.0001


def live(scenes: Path, minutes: float = 20) -> None:
    """The scenes play in a loop. True times come from the card, not from edge-run."""
    scene, readings_mb = join_scenes(scenes), []
    with open_rig(scene) as rig:
        (rig.folder / "fast").touch()
        rig.start()
        for _ in range(round(minutes * 12)):
            time.sleep(5)
            readings_mb.append(memory_mb(process=str(rig.process.pid)))
        written, exit_status = written_bytes(rig.process.pid), rig.stop()
        wait_until(lambda: rig.status["state"] == "stopped")
        started_utc_s = float((rig.folder / "started").read_text())
    loops = range(int(minutes * 60 / scene.duration_s) + 1)
    truths = [each for loop in loops for each in shifted(scene.truths, loop * scene.duration_s)]
    truths = [each for each in truths if each["offset"] < minutes * 60]
    # paho stamps a message with the monotonic time of its arrival.
    to_utc_s = time.time() - time.monotonic()
    receipts_utc_s = {
        json.loads(m.payload)["seq"]: m.timestamp + to_utc_s for m in rig.events[::-1]
    }
    delays_ms: dict[str, list[float]] = {"all": [], "alone": []}
    time_errors_s, after_decision_ms = [], []
    for truth, (start, *_) in pair_up(truths, rig.printed):
        onset_utc_s, receipt_utc_s = (
            started_utc_s + truth["onset"] / _SPEED,
            receipts_utc_s[start["seq"]],
        )
        for kind in ["all"] if truth.get("overlapped") else delays_ms:
            delays_ms[kind].append((receipt_utc_s - onset_utc_s) * 1000)
        after_decision_ms.append((receipt_utc_s - started_utc_s - start["t"] / _SPEED) * 1000)
        told = datetime.fromisoformat(start["time"].replace("Z", "+00:00"))
        time_errors_s.append(told.timestamp() - started_utc_s - start["onset"] / _SPEED)
    print_result(
        {
            "exit_status": exit_status,
            "events": {"true": len(truths), "found": len(time_errors_s)},
            "onset_to_receipt_ms": {kind: percentiles(each) for kind, each in delays_ms.items()},
            "last_sample_to_receipt_ms": percentiles(after_decision_ms),
            "time_error_ms": first_and_last_tenth(time_errors_s),
            "overruns": rig.status["overruns"],
            **soak_report(rig, readings_mb, written),
        }
    )


if __name__ == "__main__":
    run_command(live)
