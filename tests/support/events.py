"""Arrays, scenes and checks that many tests share."""

from dataclasses import dataclass, field

import numpy as np

from edge import Listener
from edge.demo.sounds import hiss
from firmware_config.array import Array
from firmware_config.geometry import angle_deg, unit_vector
from tools.recipes.localiser_scenes import Scene
from tools.recipes.tracked_scene import SETTINGS, TrackedScene
from tools.scenes import Room, Source, render

SQUARE = 0.032 * unit_vector(np.array([180, -90, 0, 90]), 0)
TETRA = 0.042 * unit_vector(np.array([45, -45, 135, -135]), np.array([35, -35, -35, 35]))
DRY = Room(rt60_s=0, snr_db=30)
MILD = Room()


def noise_burst(duration_s=0.6, seed=0):
    return hiss(np.random.default_rng(seed), duration_s)


def one_burst(positions=SQUARE, duration_s=3, onset_s=1):
    """A burst from azimuth 60 and elevation 20."""
    return render(positions, [Source(noise_burst(), onset_s, 60, 20)], duration_s, MILD)


def array_of(positions, **settings):
    return Array(positions_m=np.asarray(positions).tolist(), **settings)


def hear(positions, audio, **options):
    """The `end` message of each event, in order of onset."""
    with Listener(array_of(positions), **options) as listener:
        return ends(listener.process(audio) + listener.flush())


def follow(positions, audio):
    """What the tracker alone makes of it: for each track, in order, its `Followed`."""
    scene, found = TrackedScene(Scene(array_of(positions), audio, [])), {}
    for _ in scene.run():
        for track in scene.tracker.sources:
            followed = found.setdefault(track, Followed(scene.now_s))
            followed.onset_s = track.onset_frame * SETTINGS.hop_s
            if not track.silent_blocks:
                azimuth = scene.geometry.angles_deg(track.reported)[0] if track.is_located else None
                followed.azimuths[scene.now_s] = followed.azimuth = azimuth
                followed.offset_s = scene.now_s
    return list(found.values())


@dataclass
class Followed:
    confirmed_s: float
    onset_s: float = 0.0
    offset_s: float = 0.0
    azimuth: float | None = None
    azimuths: dict = field(default_factory=dict)  # By time, while it was heard.


def apart_deg(first, second):
    return abs((first - second + 180) % 360 - 180)


def ends(messages):
    assert_well_formed(messages)
    return sorted((each for each in messages if each["phase"] == "end"), key=lambda e: e["onset"])


def assert_well_formed(messages):
    assert [each["seq"] for each in messages] == list(range(len(messages)))
    assert [each["t"] for each in messages] == sorted(each["t"] for each in messages)
    for event in {each["id"] for each in messages}:
        first, *middle, last = (each for each in messages if each["id"] == event)
        assert (first["phase"], last["phase"]) == ("start", "end")
        assert all(each["phase"] == "update" for each in middle)
        assert all(each["offset"] is None for each in (first, *middle))
        assert 0 <= first["onset"] == last["onset"] < last["offset"] <= last["t"]


def error_deg(event, azimuth_deg, elevation_deg):
    found = unit_vector(event["azimuth"], event["elevation"])
    return angle_deg(found, unit_vector(azimuth_deg, elevation_deg))


def without_identity(messages):
    return [{k: v for k, v in each.items() if k not in ("id", "time")} for each in messages]
