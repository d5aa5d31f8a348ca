"""Alarms amid continuous sound: the share that is caught, against the false ones an hour."""

from itertools import cycle, islice
from pathlib import Path

import numpy as np

from edge.events.detection import Detection
from edge.events.message import ALARMS
from edge.inference.bundle import load_bundle
from edge.inference.choose import open_backend
from edge.localize.tracker import MOST_SOURCES
from firmware_config.geometry import angle_deg
from tools.bench import Result
from train.clips.soundscapes import Alarm, render_soundscape
from train.clips.training import RATE_HZ
from train.evaluation.predict import event_histories
from train.sets.clip import read_pieces
from train.sets.folders import read_folder, visible_files

_ROOM_S, _EARLY_S, _HIT_DEG = 60, 1.0, 20


def run(ambience: Path, alarms: Path, model: Path | None = None, shift: float = 0) -> Result:
    """AMBIENCE holds recordings with no alarm in them, and ALARMS holds <class>/<clip>.

    --shift moves each alarm's threshold, in log odds, which gives another point of the curve.
    """
    bundle, rng = load_bundle(model), np.random.default_rng(0)
    names = [name for name in ALARMS if (alarms / name).is_dir()]
    odds = {name: (1 / bundle.manifest.thresholds[name] - 1) * np.exp(-shift) for name in names}
    description = bundle.manifest.with_thresholds({name: 1 / (1 + odds[name]) for name in names})
    clips = {name: cycle(read_folder(alarms / name, RATE_HZ)) for name in names}
    in_turn = ((name, next(clips[name])) for name in cycle(names))
    caught: list[tuple[Alarm, bool]] = []
    false, hours = 0, 0.0
    with open_backend(bundle, backend="auto", precision="auto", slots=MOST_SOURCES) as backend:
        for path in visible_files(ambience):
            for sound in read_pieces(path, _ROOM_S, RATE_HZ):
                array, audio, _ = render_soundscape(sound, RATE_HZ, rng)
                calm = event_histories(description, backend, array, RATE_HZ, [audio])
                false += sum(history[-1].label in ALARMS for history in calm)
                hours += len(sound) / RATE_HZ / 3600
                over = list(islice(in_turn, 7))
                array, audio, placed = render_soundscape(sound, RATE_HZ, rng, alarms=over)
                found = event_histories(description, backend, array, RATE_HZ, [audio])
                caught += [(each, any(_catches(h[-1], each) for h in found)) for each in placed]
    return {
        "caught": _share([hit for _, hit in caught]),
        "caught_from_the_ambience's_direction": _share([h for each, h in caught if each.is_close]),
        "caught_by_class": {n: _share([h for each, h in caught if each.label == n]) for n in names},
        "false_per_hour": round(false / hours, 1),
        "hours": round(hours, 2),
    }


def _catches(event: Detection, alarm: Alarm) -> bool:
    begins_with_it = alarm.onset_s - _EARLY_S <= event.onset_s <= alarm.offset_s
    points_at_it = event.is_located and angle_deg(event.direction, alarm.direction) <= _HIT_DEG
    return bool(event.label == alarm.label and begins_with_it and points_at_it)


def _share(hits: list[bool]) -> float:
    return round(sum(hits) / max(1, len(hits)), 2)
