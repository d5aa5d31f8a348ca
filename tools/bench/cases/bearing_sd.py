"""How often a message's bearing is within two of its `bearing_sd` of the truth."""

import json
from collections import defaultdict
from collections.abc import Sequence
from itertools import product
from pathlib import Path
from statistics import mean, median
from typing import Any, NamedTuple

import numpy as np
import soundfile

from edge import Listener
from edge.hub.geodesy import wrapped_deg
from firmware_config.array import Array
from firmware_config.array_file import load_array
from firmware_config.geometry import Geometry, unit_vector
from tools.bench import Result
from tools.bench.site_scenes import read_sounds
from tools.scenes import Room, Source, render
from train.synth.room import Outdoors

_ARRAYS = ("respeaker-usb", "respeaker-6", "tau-mic", "ps3-eye")
_ANOTHER_SOUND_DEG = 40  # Such an event is of an echo or of noise, and has no true bearing.


class _Error(NamedTuple):
    deg: float
    sd_deg: float
    phase: str


def run(sounds: Path, recordings: Path | None = None, scenes: int = 8, seed: int = 0) -> Result:
    """SOUNDS holds <class>/<clip>. RECORDINGS holds real WAV files, each with a JSON list of its
    sources' `azimuth` and `elevation`, and one array file.
    """
    rng, classes = np.random.default_rng(seed), read_sounds(sounds)
    errors: dict[str, list[_Error]] = defaultdict(list)
    for name, is_outdoors, number in product(_ARRAYS, (True, False), range(scenes)):
        array, sources = Array(positions_m=load_array(name).positions_m), []
        for onset_s in (2, 6, 10):
            clips = classes[rng.integers(len(classes))]
            samples = clips[rng.integers(len(clips))].samples[:32000]
            azimuth_deg, elevation_deg = rng.uniform((-180, 0), (180, 3 if is_outdoors else 45))
            distance_m = rng.uniform(40, 200) if is_outdoors else rng.uniform(0.7, 4)
            sources.append(
                Source(samples, onset_s, azimuth_deg, elevation_deg, distance_m=distance_m)
            )
        space = Outdoors(scatter_db=rng.uniform(-28, -8)) if is_outdoors else None
        room = Room(rng.uniform(0.2, 0.9), rng.uniform(5, 30), space=space)
        audio = render(array.positions_m, sources, 14, room, 100 * seed + number)
        kind = ("outdoors" if is_outdoors else "rooms") + "_line" * (Geometry(array).rank == 1)
        errors[kind] += _errors(array, audio, 16000, [each.truth() for each in sources])
    for path in sorted(recordings.glob("*.wav")) if recordings else ():
        array, truths = load_array(next(path.parent.glob("*.toml"))), path.with_suffix(".json")
        audio, rate_hz = soundfile.read(path)
        errors["real"] += _errors(array, audio, rate_hz, json.loads(truths.read_text()))
    return {
        kind: {"all": _summary(each), "ends": _summary([e for e in each if e.phase == "end"])}
        for kind, each in errors.items()
    }


def _summary(errors: list[_Error]) -> Result:
    return {
        "messages": len(errors),
        "median_error_deg": round(median(each.deg for each in errors), 2),
        "median_sd_deg": round(median(each.sd_deg for each in errors), 2),
        "within_two_sd": round(mean(each.deg <= 2 * each.sd_deg for each in errors), 2),
    }


def _errors(
    array: Array, audio: np.ndarray, rate_hz: int, truths: Sequence[dict[str, Any]]
) -> list[_Error]:
    """Each message's error against the nearest sound of its time."""
    geometry, errors = Geometry(array), []
    with Listener(array, sample_rate_hz=rate_hz, heading_deg=0) as listener:
        messages = listener.process(audio.astype(np.float32)) + listener.flush()
    for message in messages:
        if message["azimuth"] is None or message["bearing_sd"] is None:
            continue
        errors_deg = [float(_ANOTHER_SOUND_DEG)]
        for truth in truths:
            if truth["onset"] - 0.5 < message["onset"] < truth["offset"] + 0.3:
                seen = geometry.axes @ unit_vector(truth["azimuth"], truth["elevation"])
                true_deg, _ = geometry.angles_deg(geometry.direction_from(seen))
                errors_deg.append(abs(wrapped_deg(message["azimuth"] - (true_deg or 0))))
        if min(errors_deg) < _ANOTHER_SOUND_DEG:
            errors.append(_Error(min(errors_deg), message["bearing_sd"], message["phase"]))
    return errors
