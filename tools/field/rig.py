"""What the trials share: a broker, the test card, and edge-run between them."""

import fcntl
import json
import os
import re
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
import soundfile

from edge.demo.sounds import RATE_HZ
from edge.events.message import Message
from firmware_config.errors import CheckFailed
from firmware_config.settings import ALSA_PREFIX
from tests.support.broker import Mosquitto, wait_until
from tests.support.card import build_card, load_card
from tests.support.systemd import NotifySocket
from tools.bench.scene_files import array_path, read_truth, scene_paths
from tools.bench.scoring import Truth

DEVICE = "trial"
PATIENCE_S = 600  # Several trials may share a busy machine.
_PERIOD_S = 0.064


class Scene(NamedTuple):
    array: Path
    audio: np.ndarray
    truths: list[Truth]
    rate_hz: int = RATE_HZ

    @property
    def duration_s(self) -> float:
        return len(self.audio) / self.rate_hz


def shifted(truths: list[Truth], by_s: float) -> list[Truth]:
    return [t | {"onset": t["onset"] + by_s, "offset": t["offset"] + by_s} for t in truths]


def join_scenes(folder: Path) -> Scene:
    """The first array's 16 kHz scenes as one, with their backgrounds brought to one level."""
    wavs = scene_paths(folder.resolve())
    array, parts, truths = array_path(wavs[0]), [], []
    start_s = 0.0
    for wav in (each for each in wavs if array_path(each) == array):
        audio, _ = soundfile.read(wav, dtype="float32")
        parts.append(audio / audio[:RATE_HZ].std())
        truths += shifted(read_truth(wav), start_s)
        start_s += len(audio) / RATE_HZ
    audio = np.concatenate(parts)
    return Scene(array, audio * (0.9 / np.abs(audio).max()), truths)


def background(scene: Scene, duration_s: float) -> np.ndarray:
    """Noise with the spectrum and the coherence of the scene's first 1.5 s, which are quiet."""
    quiet = scene.audio[: int(1.5 * RATE_HZ)]
    size = int(duration_s * RATE_HZ)
    spectrum = np.fft.rfft(quiet * np.hanning(len(quiet))[:, None], size, axis=0)
    phases = np.exp(2j * np.pi * np.random.default_rng(0).random((len(spectrum), 1)))
    noise = np.fft.irfft(spectrum * phases, size, axis=0)
    return (noise * quiet.std() / noise.std()).astype(np.float32)


def cpu_s(pid: int) -> float:
    """Of all the process's threads."""
    tasks = Path(f"/proc/{pid}/task").glob("*/schedstat")
    return sum(int(task.read_text().split()[0]) for task in tasks) / 1e9


def ms_per_s(processes: Sequence[subprocess.Popen[bytes]], seconds: float) -> list[float]:
    """The CPU that each takes over the same stretch of time."""
    before_s = [cpu_s(each.pid) for each in processes]
    time.sleep(seconds)
    if any(each.poll() is not None for each in processes):
        raise CheckFailed("a program stopped early; see its log above")
    spent_s = np.subtract([cpu_s(each.pid) for each in processes], before_s)
    return (spent_s * 1000 / seconds).round(1).tolist()


def written_bytes(pid: int) -> int:
    """What the process has made the kernel send to storage. It is 0 on tmpfs."""
    return int(re.findall(r"^write_bytes: (\d+)", Path(f"/proc/{pid}/io").read_text(), re.M)[0])


class Rig:
    """Faults are made through `broker`, `process`, and the card's files in `folder`."""

    def __init__(self, folder: Path, scene: Scene, state_dir: Path | None) -> None:
        self.folder, self.state_dir = folder, state_dir or folder / "state"
        self._array = scene.array
        self.broker, self.systemd = Mosquitto(folder), NotifySocket()
        self.env = os.environ | load_card(
            build_card(folder),
            folder,
            scene.audio,
            scene.rate_hz,
            period_frames=round(_PERIOD_S * scene.rate_hz),
        )
        (folder / "looped").touch()
        self.broker.start()
        self.url, self.name = self.broker.url, DEVICE  # For the next start.
        self.events = self.broker.subscribe("edge/+/events")
        self.statuses = self.broker.subscribe("edge/+/status")
        self.reading = threading.Lock()  # Hold it to block stdout.
        self.printed: list[Message] = []
        self._processes: list[subprocess.Popen[bytes]] = []

    @property
    def process(self) -> subprocess.Popen[bytes]:
        return self._processes[-1]

    @property
    def status(self) -> dict[str, Any]:
        wait_until(lambda: self.statuses)
        return json.loads(self.statuses[-1].payload)

    def start(self, source: str = "alsa:mic", watchdog_s: float = 30) -> None:
        command: list[Any] = [Path(sys.executable).with_name("edge-run"), source]
        command += ["--array", self._array, "--backend", "onnxruntime", "--name", self.name]
        command += ["--mqtt", self.url, "--state-dir", self.state_dir]
        env = self.env | self.systemd.env | {"WATCHDOG_USEC": str(round(watchdog_s * 1e6))}
        pipe, began_s = subprocess.PIPE, time.monotonic()
        self._processes.append(subprocess.Popen(command, stdin=pipe, stdout=pipe, env=env))
        self._reader = threading.Thread(target=self._read, args=[self.process.stdout])
        self._reader.start()
        if source.startswith(ALSA_PREFIX):  # A pipe is ready only once it has been written to.
            wait_until(lambda: self.systemd.times("READY=1", began_s), timeout_s=PATIENCE_S)

    def wait(self) -> int:
        self._reader.join()
        return self.process.wait()

    def stop(self) -> int:
        self.process.terminate()
        return self.wait()

    def _read(self, stdout: IO[bytes]) -> None:
        fcntl.fcntl(stdout, fcntl.F_SETPIPE_SZ, 4096)  # So that it soon blocks when it is not read.
        with stdout:
            for line in stdout:
                with self.reading:
                    self.printed.append(json.loads(line))

    def close(self) -> None:
        for process in self._processes:
            process.kill()
        self.broker.close()
        self.systemd.close()


@contextmanager
def open_rig(scene: Scene, state_dir: Path | None = None) -> Iterator[Rig]:
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(Rig(Path(folder), scene, state_dir)) as rig,
    ):
        yield rig
