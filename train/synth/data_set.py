"""Write a set of scenes in the TAU 2019 layout. No clip and no room is in two splits."""

import csv
import tempfile
import wave
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count, cycle, islice
from math import ceil
from pathlib import Path
from typing import Any

import numpy as np
import tomli_w

from firmware_config.array import Array
from firmware_config.atomic import check_new_or_empty
from firmware_config.geometry import Geometry
from train.cores import on_all_cores
from train.sets.labels import TAU_CLASSES
from train.sets.layout import ARRAY_NAME, CLASSES_NAME, audio_format
from train.synth.measured import measured_room, read_responses
from train.synth.pickup import RATE_HZ, Pickup
from train.synth.room import Room
from train.synth.scene import Event, direction_grid, peak, plan_events, render_scene
from train.synth.splits import FOUR_FOLDS, ONE_FOLD, Split, deal_clips, deal_rooms

_PIECE_SAMPLES = 1 << 14
_LONGEST_SCENE_S, _SHORTEST_SCENE_S = 60, 3


@dataclass(frozen=True)
class SynthSettings:
    minutes: float
    seed: int = 0
    overlap: int | None = None  # Scenes take turns at 1 and 2 without it.
    snr_db: float = 30.0
    highest_deg: int = 40
    rooms: Sequence[Path] = ()  # Folders of measured impulse responses, for half of the scenes.


def synthesise(
    sounds: Sequence[Path],
    test_sounds: Sequence[Path],
    array: Array,
    out: Path,
    settings: SynthSettings,
) -> dict[str, Any]:
    check_new_or_empty(out)
    splits = deal_clips(sounds, test_sounds)
    names = {name for split in splits.values() for name in split}
    classes = TAU_CLASSES if names <= set(TAU_CLASSES) else sorted(names)
    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=out.parent, prefix=f".{out.name}.") as parent:
        draft = Path(parent, "set")
        draft.mkdir()
        (draft / ARRAY_NAME).write_text(
            tomli_w.dumps(array.model_dump(exclude_defaults=True)), encoding="utf-8"
        )
        (draft / CLASSES_NAME).write_text("\n".join(classes) + "\n", encoding="utf-8")
        order = ONE_FOLD if test_sounds else FOUR_FOLDS
        counts = _write_scenes(splits, order, array, draft, settings)
        out.mkdir(exist_ok=True)
        for part in draft.iterdir():
            part.replace(out / part.name)
    clips = {f"split{n}": sum(map(len, split.values())) for n, split in splits.items()}
    return {**counts, "classes": list(classes), "clips": clips}


def _write_scenes(
    splits: dict[int, Split], order: Sequence[int], array: Array, out: Path, settings: SynthSettings
) -> dict[str, int]:
    total_s = settings.minutes * 60
    files = max(4, ceil(total_s / _LONGEST_SCENE_S))
    length = round(max(total_s / files, _SHORTEST_SCENE_S) * RATE_HZ)
    pickup, grid = Pickup(array), direction_grid(Geometry(array), settings.highest_deg)
    measured = deal_rooms(read_responses(settings.rooms), order)
    audio_folder, label_folder = out / f"{audio_format(array)}_dev", out / "metadata_dev"
    audio_folder.mkdir()
    label_folder.mkdir()

    def write(scene: tuple[int, int]) -> int:
        split, number = scene
        rng, rooms = np.random.default_rng([settings.seed, split, number]), measured[split]
        overlap, is_measured = settings.overlap or number % 2 + 1, bool(rooms) and number % 4 > 1
        turn = number // 4 * 2 + number % 2  # Among the scenes with measured rooms.
        room = measured_room(rooms[turn % len(rooms)], rng) if is_measured else Room.draw(rng)
        varied = order == FOUR_FOLDS or split > 2  # Wherever some fold trains on it.
        events = plan_events(splits[split], grid, length, overlap, varied, rng)
        audio = render_scene(events, length, room, pickup, settings.snr_db, rng)
        stem = f"split{split}_ir{int(is_measured)}_ov{overlap}_{number + 1}"
        _write_stream(audio_folder / f"{stem}.wav", audio, array)
        _write_labels(label_folder / f"{stem}.csv", events)
        return len(events)

    numbers = {split: count() for split in splits}
    scenes = [(split, next(numbers[split])) for split in islice(cycle(order), files)]
    return {"files": files, "events": sum(on_all_cores(write, scenes, "Scenes"))}


def _write_stream(path: Path, audio: np.ndarray, array: Array) -> None:
    """As the array's card would give it, so that the array file fits the scenes too."""
    audio /= np.array(array.gains or [1], np.float32)[:, None]
    audio /= max(1, peak(audio))
    with wave.open(str(path), "wb") as file:  # Unlike libsndfile, it says why a write failed.
        file.setparams((array.wanted_channels, 2, RATE_HZ, audio.shape[1], "NONE", ""))
        for piece in np.array_split(audio, ceil(audio.shape[1] / _PIECE_SAMPLES), axis=1):
            stream = np.zeros((piece.shape[1], array.wanted_channels), np.int16)
            stream[:, array.channel_map] = np.floor(piece.T * 32768).clip(max=32767)
            file.writeframes(stream.tobytes())


def _write_labels(path: Path, events: Sequence[Event]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["sound_event_recording", "start_time", "end_time", "ele", "azi", "dist"])
        for event in events:
            times_s = [round(each / RATE_HZ, 4) for each in (event.start, event.stop)]
            place = [event.elevation_deg, event.azimuth_deg, event.distance_m]
            writer.writerow([event.name, *times_s, *place])
