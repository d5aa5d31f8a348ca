"""Clips, recordings and label files for the `commands` case, in a usual and a large size."""

from pathlib import Path

import numpy as np
import soundfile
from scipy.signal import resample_poly

from edge.demo import sounds
from firmware_config.array_file import load_array
from tools.bench.calibration_scenes import Conditions, protocol, record
from train.sets.labels import TAU_CLASSES

_TAU_HEADER = "sound_event_recording,start_time,end_time,ele,azi,dist\n"


def write_clips(root: Path, count: int, rng: np.random.Generator) -> None:
    """So many of each of three classes that the starter names."""
    for make in (sounds.siren, sounds.phone, sounds.knock):
        (root / make.__name__).mkdir(parents=True)
        for number in range(count):
            clip = make(rng)
            clip = 0.5 * clip / np.abs(clip).max() + rng.normal(0, 1e-3, len(clip))
            soundfile.write(root / make.__name__ / f"{number}.wav", clip, sounds.RATE_HZ)


def write_bursts(
    path: Path, array: str, bursts: int, upsampling: int, times: int, rng: np.random.Generator
) -> None:
    """A calibration recording, `times` over."""
    positions_m = np.array(load_array(array).positions_m)
    audio = record(positions_m, protocol(rng, (-3, 3), bursts - 3), Conditions(rt60_s=0.25))
    audio = resample_poly(audio, upsampling, 1)
    with soundfile.SoundFile(path, "w", sounds.RATE_HZ * upsampling, len(positions_m)) as file:
        for _ in range(times):
            file.write(audio)


def write_2019_labels(root: Path, files: int, rng: np.random.Generator) -> None:
    """A minute each, of two events at a time, and predictions that are a few degrees off."""
    for number in range(files):
        starts = np.r_[0:2900:150, 60:2900:150]
        events = np.column_stack([starts, rng.integers([0, -18, -4], [11, 18, 5], (39, 3))])
        events[:, 2:] *= 10
        rows = (f"{TAU_CLASSES[c]},{s / 50},{s / 50 + 2},{e},{a},1\n" for s, c, a, e in events)
        _write(root / f"ref/{number}.csv", _TAU_HEADER + "".join(rows))
        found = events.repeat(100, axis=0)
        found[:, 0] += np.tile(np.arange(100), len(events))
        found[:, 2:] += rng.integers(-8, 9, (len(found), 2))
        _write_table(root / f"pred/{number}.csv", found)


def write_2023_labels(root: Path, half_hours: int, rng: np.random.Generator) -> None:
    """One file, of two sources at a time that change every three seconds."""
    events = rng.integers([0, 0, -170, -40], [13, 1, 170, 40], (600 * half_hours, 2, 4))
    table = events.repeat(30, axis=0).reshape(-1, 4)
    table = np.column_stack([np.arange(len(table)) // 2, table])
    _write_table(root / "ref/long.csv", table)
    table[:, 3:] += rng.integers(-8, 9, (len(table), 2))
    _write_table(root / "pred/long.csv", table)


def _write_table(path: Path, table: np.ndarray) -> None:
    _write(path, "".join(",".join(map(str, row)) + "\n" for row in table.tolist()))


def _write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def write_inputs(folder: Path) -> None:
    rng = np.random.default_rng(0)
    for size, times in (("usual", 1), ("large", 10)):
        write_clips(folder / f"clips-{size}", 20 * times, rng)
        write_2019_labels(folder / f"2019-{size}", 10 * times, rng)
        write_2023_labels(folder / f"2023-{size}", times, rng)
    write_bursts(folder / "bursts-usual.wav", "respeaker-usb", 15, 1, 1, rng)
    write_bursts(folder / "bursts-large.wav", "uma-16", 30, 3, 6, rng)
