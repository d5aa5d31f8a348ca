"""Random faults while edge-run listens. Is every printed message delivered, and in order?"""

import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from itertools import cycle, islice, pairwise
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import soundfile
from typer import Option

from edge.commands.command_line import print_result, run_command
from firmware_config.atomic import write_atomically
from firmware_config.errors import CheckFailed, EdgeError
from tests.support import broker as support
from tests.support.broker import parsed, without_repeats
from tests.support.proxy import Proxy
from tools.field.rig import DEVICE, PATIENCE_S, Rig, join_scenes, open_rig

# Faults that overlap, and how often. A restart costs more CPU than all the waiting does.
# A kill on a full disk is left out: what is only in memory is then lost, as the manual says.
_FAULTS = {
    ("broker_down",): 4,
    ("broker_stalled",): 4,
    ("connections_cut",): 5,
    ("events_refused",): 3,
    ("events_refused", "connections_cut"): 4,
    ("receipt_withheld",): 4,
    ("small_packets",): 2,
    ("no_retain",): 2,
    ("no_qos_1",): 2,
    ("unplugged",): 2,
    ("stalled",): 2,
    ("capture_frozen",): 2,
    ("stdout_blocked",): 3,
    ("disk_full",): 1,
    ("broker_down", "disk_full"): 1,
    ("file_run_of_the_same_name",): 1,
    ("killed",): 1,
    ("broker_down", "killed"): 1,
    ("broker_stalled", "killed"): 1,
    ("unplugged", "killed"): 1,
    ("stdout_blocked", "killed"): 1,
    ("stdout_blocked", "terminated"): 1,
    ("broker_down", "outbox_damaged"): 1,
    ("broker_down", "outbox_damaged_and_renamed"): 1,
}
_BROKER_LIMITS = {
    "small_packets": "max_packet_size 500",
    "no_retain": "retain_available false",
    "no_qos_1": "max_qos 0",
}
_OPEN_RULES = "topic readwrite #\n"
_RULES_WITHOUT_EVENTS = "topic read #\ntopic write edge/+/status\ntopic write edge/+/availability\n"
_LARGEST_DISK_BYTES = 100e6
_WATCHDOG_S = 0.2  # So that each block of audio is reported.

wait_until = partial(support.wait_until, timeout_s=PATIENCE_S)


class _Saboteur:
    """edge-run reaches the broker through a proxy."""

    def __init__(self, rig: Rig, proxy: Proxy, rng: random.Random) -> None:
        self._rig, self._proxy, self._rng = rig, proxy, rng
        self.bad_exits = 0
        (rig.folder / "rules").write_text(_OPEN_RULES)
        soundfile.write(rig.folder / "silence.wav", np.zeros(1600), 16000)
        self._restart_broker()
        rig.url = proxy.url

    @contextmanager
    def fault(self, name: str) -> Iterator[None]:
        rig = self._rig
        with ExitStack() as undo:
            if name == "broker_down":
                rig.broker.stop()
                undo.callback(self._restart_broker)
            elif name in _BROKER_LIMITS:
                self._restart_broker(_BROKER_LIMITS[name])
                undo.callback(self._restart_broker)
                undo.callback(time.sleep, 2)  # edge-run must find its way back to this broker.
            elif name in ("broker_stalled", "capture_frozen"):
                victim = rig.broker if name == "broker_stalled" else rig.process
                victim.send_signal(signal.SIGSTOP)
                undo.callback(victim.send_signal, signal.SIGCONT)
            elif name == "connections_cut":
                self._proxy.cuts = self._rng.randint(1, 3)
                self._proxy.cut()
            elif name == "events_refused":
                self._set_rules(_RULES_WITHOUT_EVENTS)
                undo.callback(self._set_rules, _OPEN_RULES)
            elif name == "receipt_withheld":
                self._proxy.withheld_receipts += 1
            elif name == "stdout_blocked":
                rig.reading.acquire()
                undo.callback(self._read_stdout)
                enough = len(rig.events) + 4  # The pipe is full by then, and MQTT must go on.
                wait_until(lambda: len(rig.events) >= enough)
            elif name == "disk_full":
                undo.callback(self._free_the_disk)
                with suppress(OSError):
                    (rig.state_dir / "filler").write_bytes(
                        bytes(shutil.disk_usage(rig.state_dir).total)
                    )
            elif name == "file_run_of_the_same_name":
                self._run_on_a_file()
            elif name in ("unplugged", "stalled"):
                (rig.folder / name).touch()
                undo.callback((rig.folder / name).unlink)
            else:
                self._restart_device(name)
            yield

    def _restart_broker(self, limit: str = "") -> None:
        """With an access list, mosquitto queues nothing for a session restored from disk."""
        broker, rules = self._rig.broker, f"acl_file {self._rig.folder / 'rules'}"
        broker.stop()
        wait_until(lambda: not broker.has_its_subscribers())
        self._proxy.is_shut = True
        broker.start(f"allow_anonymous true\n{rules}\n{limit}")
        wait_until(broker.has_its_subscribers)
        self._proxy.is_shut = False

    def _set_rules(self, rules: str) -> None:
        write_atomically(self._rig.folder / "rules", rules.encode())
        self._rig.broker.send_signal(signal.SIGHUP)

    def _read_stdout(self) -> None:
        with suppress(RuntimeError):
            self._rig.reading.release()

    def _free_the_disk(self) -> None:
        (self._rig.state_dir / "filler").unlink()
        time.sleep(4)
        wait_until(lambda: "wait in memory" not in self._rig.systemd.status)

    def _run_on_a_file(self) -> None:
        rig = self._rig
        command: list[Any] = [
            Path(sys.executable).with_name("edge-run"),
            rig.folder / "silence.wav",
        ]
        command += [
            "--name",
            rig.name,
            "--mqtt",
            rig.broker.url,
            "--state-dir",
            rig.folder / "other",
        ]
        self.bad_exits += bool(subprocess.run(command, check=False).returncode)

    def _restart_device(self, how: str) -> None:
        rig = self._rig
        rig.process.send_signal(signal.SIGTERM if how == "terminated" else signal.SIGKILL)
        exit_status = rig.process.wait(timeout=PATIENCE_S)
        self.bad_exits += how == "terminated" and bool(exit_status)
        self._read_stdout()
        rig.wait()
        if how.startswith("outbox_damaged"):
            with (rig.state_dir / f"outbox/{rig.name}.1.sqlite3").open("r+b") as file:
                file.write(bytes(self._rng.choice([16, 100, 2048])))  # No message is among these.
        if how.endswith("renamed"):
            rig.name = f"{DEVICE}-{self._rng.getrandbits(32):x}"
        rig.start(watchdog_s=_WATCHDOG_S)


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
    """It mostly waits, so for many faults run several seeds at once, each with its own disk."""
    if shutil.disk_usage(small_disk).total > _LARGEST_DISK_BYTES:
        raise EdgeError(f"{small_disk}: too large to fill; mount -t tmpfs -o size=8m tmpfs DIR")
    rng, resumed_s = random.Random(seed), []
    plan = [*islice(cycle(Counter(_FAULTS).elements()), count)]
    rng.shuffle(plan)
    with (
        tempfile.TemporaryDirectory(dir=small_disk) as state_dir,
        open_rig(join_scenes(scenes), Path(state_dir)) as rig,
        closing(Proxy(rig.broker.port)) as proxy,
    ):
        saboteur = _Saboteur(rig, proxy, rng)
        rig.start(watchdog_s=_WATCHDOG_S)
        for names in plan:
            time.sleep(rng.uniform(0, 3))
            with ExitStack() as stack:
                for name in names:
                    stack.enter_context(saboteur.fault(name))
                    time.sleep(rng.uniform(0.1, 4))
            if names[0] in ("unplugged", "stalled"):
                resumed_s.append(_until_listening_s(rig))
        unused_withholdings, proxy.withheld_receipts = proxy.withheld_receipts, 0
        time.sleep(15)  # For the last outage to end, and the outboxes of earlier names to be sent.
        for _ in range(90):
            time.sleep(bool(_broken_promises(rig)["lost"]))
        availability = rig.broker.subscribe(f"edge/{rig.name}/availability")
        wait_until(lambda: availability)
        left_offline = availability[-1].payload != b"online"
        (rig.folder / "unplugged").touch()  # So that nothing new is left waiting by the stop.
        wait_until(lambda: (rig.status["state"], rig.status["outbox_depth"]) == ("no_audio", 0))
        saboteur.bad_exits += bool(rig.stop())
    failures = _broken_promises(rig) | {
        "left_offline": left_offline,
        "bad_exits": saboteur.bad_exits,
    }
    print_result(
        {
            "faults": Counter("+".join(names) for names in plan),
            "receipts_never_withheld": unused_withholdings,
            "printed": len(rig.printed),
            "repeats": len(rig.events) - len(without_repeats(rig.events)),
            "slowest_return_to_listening_s": round(max(resumed_s, default=0), 2),
            "states_seen": Counter(status["state"] for status in parsed(rig.statuses)),
            **failures,
        }
    )
    if any(failures.values()):
        raise CheckFailed("delivery broke a promise; see the figures")


def _broken_promises(rig: Rig) -> dict[str, int]:
    distinct = without_repeats(rig.events)
    by_key = {(message["id"], message["seq"]): message for message in distinct}
    runs: dict[str, list[int]] = defaultdict(list)
    devices: dict[str, list[int]] = defaultdict(list)
    printed_at = {(each["id"], each["seq"]): number for number, each in enumerate(rig.printed)}
    for key, message in by_key.items():
        runs[message["id"].partition("-")[0]].append(message["seq"])
        devices[message["device"]] += [printed_at[key]] if key in printed_at else []
    return {
        "lost": sum(by_key.get((each["id"], each["seq"])) != each for each in rig.printed),
        "repeats_that_differ": len(distinct) - len(by_key),
        "runs_with_a_gap_or_disorder": sum(seqs != [*range(len(seqs))] for seqs in runs.values()),
        "out_of_printed_order": sum(a > b for each in devices.values() for a, b in pairwise(each)),
    }


if __name__ == "__main__":
    run_command(faults)
