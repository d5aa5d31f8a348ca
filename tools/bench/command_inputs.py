"""Clips, recordings and label files for the `commands` case, in a usual and a large size."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import soundfile
from scipy.signal import resample_poly

from edge.demo import sounds
from edge.demo.scene import DEMO_ARRAY, SCENE_S, render_scene
from firmware_config.array_file import load_array
from tools.bench.calibration_scenes import Conditions, protocol, record
from train.sets.labels import TAU_CLASSES

SIZES = {"usual": 1, "large": 10}
_MAKERS = (sounds.siren, sounds.phone, sounds.knock)
_TAU_HEADER = "sound_event_recording,start_time,end_time,ele,azi,dist\n"


def write_clips(root: Path, count: int, rng: np.random.Generator) -> None:
    """So many of each of three classes that the starter names."""
    for make in _MAKERS:
        for number in range(count):
            _write_clip(root / make.__name__ / f"{number}.wav", make, rng)


def _write_clip(
    path: Path, make: Callable[[np.random.Generator], np.ndarray], rng: np.random.Generator
) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    clip = make(rng)
    clip = 0.5 * clip / np.abs(clip).max() + rng.normal(0, 1e-3, len(clip))
    soundfile.write(path, clip, sounds.RATE_HZ)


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


def write_training_inputs(folder: Path) -> None:
    rng = np.random.default_rng(0)
    for size, times in SIZES.items():
        write_clips(folder / f"clips-{size}", 20 * times, rng)
        write_2019_labels(folder / f"2019-{size}", 10 * times, rng)
        write_2023_labels(folder / f"2023-{size}", times, rng)
    write_bursts(folder / "bursts-usual.wav", "respeaker-usb", 15, 1, 1, rng)
    write_bursts(folder / "bursts-large.wav", "uma-16", 30, 3, 6, rng)


def write_listening_inputs(folder: Path) -> None:
    """The demo's scene over and over, a siren that never pauses, old clips, and filters."""
    scene = render_scene(load_array(DEMO_ARRAY))
    siren = scene[round(9.6 * sounds.RATE_HZ) :][: sounds.RATE_HZ // 2]
    for size, times in SIZES.items():
        _write_loop(folder / f"{size}.wav", scene, 120 * times)
        _write_loop(folder / f"endless-{size}.wav", siren, 60 * times)
        for number in range(10 * times):
            _write_loop(folder / f"recordings-{size}/{number}.wav", scene, SCENE_S / 4)
        for number in range(2000 * times):
            _write(folder / f"old-{size}/dog/20270101T000000.000Z_dog_0-{number}.flac", "." * 1000)
        _write(folder / f"quota-{size}.toml", f"clips_quota_mb = {2 * times}\n")
        sectors = [[start, start + 1] for start in range(-180, -180 + 6 * times, 2)]
        filters = 'classes = ["siren", "phone"]\nmin_level_db = -50\nmin_duration_s = 0.3\n'
        _write(folder / f"filters-{size}.toml", f"{filters}ignore_sectors_deg = {sectors}\n")


def write_mistakes(folder: Path) -> None:
    """Clips to give back as wrong alerts."""
    rng = np.random.default_rng(0)
    for size, times in SIZES.items():
        for number in range(5 * times):
            for make in _MAKERS:
                _write_clip(folder / f"wrong-{size}/unknown/{make.__name__}{number}.wav", make, rng)


def _write_loop(path: Path, audio: np.ndarray, duration_s: float) -> None:
    path.parent.mkdir(exist_ok=True)
    shape = round(duration_s * sounds.RATE_HZ), audio.shape[1]
    soundfile.write(path, np.resize((audio * 2**15).astype(np.int16), shape), sounds.RATE_HZ)
