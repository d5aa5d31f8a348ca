"""A day of audio at full speed, through a pipe, with MQTT and the outbox on."""

import struct
import sys
from pathlib import Path

import numpy as np

from edge.commands.command_line import print_result, run_command
from edge.demo.sounds import RATE_HZ
from edge.profile.measure import memory_mb
from tests.support.broker import wait_until
from tools.field.rig import background, cpu_s, join_scenes, open_rig, shifted, written_bytes
from tools.field.soak import first_and_last_tenth, pair_up, soak_report

_AU_UNKNOWN_LENGTH, _AU_PCM_16 = 0xFFFFFFFF, 3


def day(scenes: Path, hours: int = 24) -> None:
    """Each hour is the scenes once, and then their background."""
    scene = join_scenes(scenes)
    busy, quiet = (np.rint(x * 32767).astype(">i2") for x in (scene.audio, background(scene, 40)))
    hour = [busy, *[quiet] * round((3600 - scene.duration_s) / 40)]
    hour_s = sum(map(len, hour)) / RATE_HZ
    with open_rig(scene) as rig:
        rig.start("/dev/stdin")
        pipe, pid, readings_mb = rig.process.stdin, rig.process.pid, []
        assert pipe
        fields = 24, _AU_UNKNOWN_LENGTH, _AU_PCM_16, RATE_HZ, busy.shape[1]
        pipe.write(struct.pack(">4s5I", b".snd", *fields))
        for number in range(1, hours + 1):
            for part in hour:
                pipe.write(part.data)
                readings_mb.append(memory_mb(process=str(pid)))
            print(f"hour {number}: {readings_mb[-1]} MB", file=sys.stderr)
        written, spent_s = written_bytes(pid), cpu_s(pid)
        pipe.close()
        exit_status = rig.wait()
        wait_until(lambda: rig.status["state"] == "stopped")
    truths = [each for number in range(hours) for each in shifted(scene.truths, number * hour_s)]
    pairs = pair_up(truths, rig.printed)
    print_result(
        {
            "hours": round(hours * hour_s / 3600, 2),
            "exit_status": exit_status,
            "events": {"true": len(truths), "found": len(pairs)},
            "onset_error_ms": first_and_last_tenth([e[0]["onset"] - t["onset"] for t, e in pairs]),
            "cpu_s": round(spent_s),
            **soak_report(rig, readings_mb, written),
        }
    )


if __name__ == "__main__":
    run_command(day)
