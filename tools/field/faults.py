"""Random faults while edge-run listens. Is every printed message delivered, and in order?"""

import random
import shutil
import signal
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Annotated

from typer import Option

from edge.commands.command_line import print_result, run_command
from firmware_config.errors import CheckFailed, EdgeError
from tests.support.broker import parsed, wait_until, without_repeats
from tools.field.rig import Rig, join_scenes, open_rig

# A kill on a full disk is left out: what is only in memory is then lost, as the manual says.
_FAULTS = (
    ("broker_down",),
    ("broker_stalled",),
    ("killed",),
    ("broker_down", "killed"),
    ("broker_stalled", "killed"),
    ("unplugged",),
    ("unplugged", "killed"),
    ("stalled",),
    ("reader_stalled",),
    ("disk_full",),
    ("broker_down", "disk_full"),
)
_LARGEST_DISK_BYTES = 100e6
_WATCHDOG_S = 0.2  # So that each block of audio is reported.


@contextmanager
def _fault(rig: Rig, name: str) -> Iterator[None]:
    with ExitStack() as undo:
        if name == "broker_down":
            rig.broker.stop()
            undo.callback(rig.broker.start)
        elif name in ("broker_stalled", "reader_stalled"):
            victim = rig.broker if name == "broker_stalled" else rig.process
            victim.send_signal(signal.SIGSTOP)
            undo.callback(victim.send_signal, signal.SIGCONT)
        elif name == "killed":
            rig.process.kill()
            rig.wait()
            rig.start(watchdog_s=_WATCHDOG_S)
        elif name == "disk_full":
            filler = rig.state_dir / "filler"
            undo.callback(_free_the_disk, filler)
            with suppress(OSError):
                filler.write_bytes(bytes(shutil.disk_usage(rig.state_dir).total))
        else:
            (rig.folder / name).touch()
            undo.callback((rig.folder / name).unlink)
        yield


def _free_the_disk(filler: Path) -> None:
    filler.unlink()
    time.sleep(5)  # Until then the disk may not have been tried again.


def _until_listening_s(rig: Rig) -> float:
    began_s = time.monotonic()
    wait_until(lambda: rig.systemd.times("WATCHDOG=1", began_s))
    return rig.systemd.times("WATCHDOG=1", began_s)[0] - began_s


def faults(
    scenes: Path,
    small_disk: Annotated[Path, Option(help="A file system of a few MB, which will be filled.")],
    count: int = 50,
    seed: int = 0,
) -> None:
    if shutil.disk_usage(small_disk).total > _LARGEST_DISK_BYTES:
        raise EdgeError(f"{small_disk}: too large to fill; mount -t tmpfs -o size=8m tmpfs DIR")
    rng, resumed_s = random.Random(seed), []
    plan = [_FAULTS[number % len(_FAULTS)] for number in range(count)]
    rng.shuffle(plan)
    with (
        tempfile.TemporaryDirectory(dir=small_disk) as state_dir,
        open_rig(join_scenes(scenes), Path(state_dir)) as rig,
    ):
        rig.start(watchdog_s=_WATCHDOG_S)
        for names in plan:
            time.sleep(rng.uniform(0.5, 4))
            with ExitStack() as stack:
                for name in names:
                    stack.enter_context(_fault(rig, name))
                    time.sleep(rng.uniform(0.3, 5))
            if names[0] in ("unplugged", "stalled"):
                resumed_s.append(_until_listening_s(rig))
        time.sleep(6)
        exit_status = rig.stop()
        wait_until(lambda: rig.status["state"] == "stopped")
    received, distinct = parsed(rig.events), without_repeats(rig.events)
    runs = defaultdict(list)
    for message in distinct:
        runs[message["id"].partition("-")[0]].append(message["seq"])
    failures = {
        "lost": sum(message not in distinct for message in rig.printed),
        "repeats_that_differ": len(distinct) - len({(m["id"], m["seq"]) for m in distinct}),
        "runs_with_a_gap_or_disorder": sum(seqs != [*range(len(seqs))] for seqs in runs.values()),
        "out_of_printed_order": [m for m in distinct if m in rig.printed] != rig.printed,
        "exit_status": exit_status,
    }
    print_result(
        {
            "faults": Counter("+".join(names) for names in plan),
            "printed": len(rig.printed),
            "repeats": len(received) - len(distinct),
            "slowest_return_to_listening_s": round(max(resumed_s, default=0), 2),
            "states_seen": Counter(status["state"] for status in parsed(rig.statuses)),
            **failures,
        }
    )
    if any(failures.values()):
        raise CheckFailed("delivery broke a promise; see the figures")


if __name__ == "__main__":
    run_command(faults)
