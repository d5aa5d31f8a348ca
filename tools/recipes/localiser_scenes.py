"""Random scenes to fit the localiser on: an array, a place, what sounds there, and its faults."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np

from edge.demo.sounds import RATE_HZ
from firmware_config.array import Array
from firmware_config.array_file import load_array
from firmware_config.geometry import Geometry, unit_vector
from tools.recipes import localiser_sounds as made
from tools.recipes.localiser_sounds import Sounds
from tools.scenes import Room, Source
from train.synth import room as simulator
from train.synth.pickup import Pickup

AMBIENCE = "ambience"  # The label of a source that is real, but no great loss if it is missed.
Rng = np.random.Generator


@dataclass(frozen=True)
class Scene:
    array: Array
    audio: np.ndarray  # (samples, channels)
    sources: list[Source]
    tags: tuple[str, ...] = ()  # Its place, content and faults.


@dataclass(frozen=True)
class _Stage:
    """Puts sounds where a place has room for them."""

    sounds: Sounds
    rng: Rng
    room: Room
    distances_m: tuple[float, float]
    elevations_deg: tuple[float, float]
    azimuths_deg: tuple[float, float] = (-180, 180)

    def sources(self, sounds: list[np.ndarray], onset_s: float, spread_db: float) -> list[Source]:
        """Each begins within half a second of `onset_s`, and at least 30 degrees from the rest."""
        rng, (least, most) = self.rng, self.azimuths_deg
        spare_deg = np.sort(rng.uniform(least, most - 30 * len(sounds), len(sounds)))
        azimuths = rng.permutation(spare_deg + 30 * np.arange(len(sounds)) + 15)
        return [
            Source(
                sound,
                onset_s + rng.uniform(0, 0.5) * (onset_s > 0),
                azimuth,
                rng.uniform(*self.elevations_deg) if rng.random() < 0.94 else rng.uniform(50, 90),
                gain_db=rng.uniform(-spread_db, spread_db),
                distance_m=rng.uniform(*self.distances_m),
            )
            for sound, azimuth in zip(sounds, azimuths, strict=True)
        ]

    def one(self, sound: np.ndarray, onset_s: float, gain_db: float = 0.0) -> Source:
        return replace(self.sources([sound], onset_s, 0)[0], gain_db=gain_db)

    def first_s(self) -> float:
        return float(self.rng.choice([0.0, 1.0], p=[0.3, 0.7]))


def _events(stage: _Stage) -> list[Source]:
    rng, sources = stage.rng, list[Source]()
    onset_s = stage.first_s()
    for count in rng.choice([1, 1, 1, 1, 2, 2, 2, 3], 3):
        sources += stage.sources([stage.sounds.event(rng) for _ in range(count)], onset_s, 4)
        onset_s = max(each.truth()["offset"] for each in sources) + rng.uniform(0.8, 2)
    return sources


def _talkers(stage: _Stage) -> list[Source]:
    rng = stage.rng
    talk = made.pulses if rng.random() < 0.12 else stage.sounds.talk
    talks = [talk(6, rng) for _ in range(rng.choice([1, 1, 1, 2, 2, 3]))]
    return stage.sources(talks, stage.first_s(), 4)


def _mover(stage: _Stage) -> list[Source]:
    rng = stage.rng
    sound = (stage.sounds.talk if rng.random() < 0.5 else made.machine)(4, rng)
    speed_deg_s = rng.choice([-1, 1]) * 10 ** rng.uniform(1, 2)
    return [replace(stage.one(sound, stage.first_s()), speed_deg_s=speed_deg_s)]


def _faint_words(stage: _Stage) -> list[Source]:
    gain_db = stage.rng.uniform(-3, 8) - stage.room.snr_db
    return [stage.one(stage.sounds.talk(1.5, stage.rng), stage.rng.choice([0, 0.01, 0.2]), gain_db)]


def _events_in_ambience(stage: _Stage) -> list[Source]:
    rng, make = stage.rng, stage.sounds.ambience if stage.rng.random() < 0.75 else made.machine
    beds = stage.sources([make(12, rng) for _ in range(rng.integers(1, 3))], 0, 4)
    beds = [replace(each, label=AMBIENCE) for each in beds]
    events = [stage.one(stage.sounds.event(rng), at_s, rng.uniform(3, 20)) for at_s in (2, 5.5, 9)]
    return beds + events


def _slow_rise(stage: _Stage) -> list[Source]:
    sound = made.machine(14, stage.rng)
    sound *= 10 ** (np.linspace(-1, 0, len(sound)) * stage.rng.uniform(20, 35) / 20)
    return [stage.one(sound, 1, stage.rng.uniform(8, 18) - stage.room.snr_db)]


_CONTENTS: dict[Callable[[_Stage], list[Source]], float] = {
    _events: 0.42,
    _talkers: 0.27,
    _events_in_ambience: 0.12,
    _faint_words: 0.11,
    _mover: 0.04,
    _slow_rise: 0.04,
}
_PLACES = {"mild": 0.18, "hard": 0.19, "measured": 0.14, "wall": 0.22, "hall": 0.06, "open": 0.21}


class Kind(IntEnum):
    ANY = 0
    SHORT = 1  # A stream's first seconds, with faint words and often few microphones.
    PLAIN = 2  # The commonest use: sounds in a room, and a small array that has few faults.


def draw_scene(sounds: Sounds, seed: list[int], kind: Kind) -> Scene:
    rng = np.random.default_rng([*seed, kind])
    array = _draw_array(rng)
    if kind == Kind.SHORT:
        array = min(array, _draw_array(rng), _draw_array(rng), key=lambda each: each.microphones)
    while kind == Kind.PLAIN and not _is_plain(array):
        array = _draw_array(rng)
    place = str(rng.choice(list(_PLACES), p=list(_PLACES.values())))
    content = list(_CONTENTS)[rng.choice(len(_CONTENTS), p=list(_CONTENTS.values()))]
    if kind == Kind.SHORT:
        content = _faint_words
    elif kind == Kind.PLAIN:
        place, content = str(rng.choice(["mild", "hard", "hard"])), _events
    stage = _draw_stage(place, sounds, array, rng)
    sources = content(stage)
    # A whole number of half seconds, whose transforms are fast.
    duration_s = np.ceil(2 * max(each.truth()["offset"] for each in sources) + 1) / 2
    audio, faults = _render(array, stage, sources, duration_s, 0.15 if kind == Kind.PLAIN else 1)
    if kind == Kind.SHORT and array.microphones > 3 and rng.random() < 0.1:
        audio[:, rng.integers(array.microphones)] = 0  # Health has yet to notice it.
    return Scene(array, audio, sources, (place, content.__name__.strip("_"), *faults))


def _is_plain(array: Array) -> bool:
    geometry = Geometry(array)
    is_small = geometry.aperture_m < 0.2 and 4 <= array.microphones <= 6
    return is_small and geometry.rank > 1 and not (array.sphere_radius_m or array.ambisonics)


def _draw_array(rng: Rng) -> Array:
    shape = rng.choice(["flat", "solid", "line", "preset"], p=[0.44, 0.33, 0.17, 0.06])
    if shape == "preset":
        return load_array(rng.choice(["tau-mic", "ambix"]))
    size_m = rng.uniform(0.028, 0.06) if rng.random() < 0.78 else 0.06 * 11 ** (rng.random() ** 2)
    if shape == "line":
        count = rng.choice([2, 2, 4, 4, 8])
        places = np.linspace(-1, 1, count) + rng.uniform(-0.6, 0.6, count) / count
        return Array(positions_m=np.outer(places * size_m, [0, 1, 0]).tolist())
    if shape == "flat":
        count = rng.choice([3, 4, 6, 8, 16], p=[0.08, 0.52, 0.28, 0.08, 0.04])
        return Array(positions_m=(size_m * unit_vector(np.arange(count) * 360 / count, 0)).tolist())
    while True:
        positions = rng.uniform(-1, 1, (rng.choice([4, 4, 4, 5, 5, 8]), 3))
        positions -= positions.mean(axis=0)
        extents = np.linalg.svd(positions, compute_uv=False)
        spacings = np.linalg.norm(positions[:, None] - positions, axis=-1) + np.eye(len(positions))
        if extents[2] > 0.5 * extents[0] and spacings.min() > 0.2:
            return Array(positions_m=(positions * min(size_m * 1.2, 0.5)).tolist())


def _draw_stage(place: str, sounds: Sounds, array: Array, rng: Rng) -> _Stage:
    radius_m = float(np.abs(array.positions_m or [0.0]).max())
    is_flat = bool(array.positions_m) and not np.array(array.positions_m)[:, 2].any()
    elevations_deg = (0.0, 50.0) if is_flat else (-35.0, 45.0)
    size_m, height_m = rng.uniform([4.5, 4.5, 2.6], [10, 8, 4]), rng.uniform(0.8, 1.5)
    rt60_s, snr_db = rng.uniform(0.15, 0.45), rng.uniform(12, 45)
    array_place, azimuths_deg = tuple(rng.uniform(0.35, 0.65, 2)), (-180.0, 180.0)
    distances_m = (0.6 + 2 * radius_m, 2.3 + 2 * radius_m)
    if place == "hard":
        rt60_s, snr_db = rng.uniform(0.45, 0.8), rng.uniform(5, 20 if rng.random() < 0.7 else 40)
    elif place == "wall":
        rt60_s, gaps_m = rng.uniform(0.25, 0.85), radius_m + 0.05 * 9 ** rng.random(2)
        size_m[:2] = rng.uniform(4, 7, 2)
        array_place = (gaps_m[0] / size_m[0], gaps_m[1] / size_m[1] if rng.random() < 0.2 else 0.45)
        azimuths_deg = (0, 92) if array_place[1] < 0.4 else (-85, 85)
    elif place == "hall":
        size_m, rt60_s = rng.uniform([12, 10, 3.5], [30, 20, 9]), rng.uniform(0.6, 1.6)
        distances_m, elevations_deg = (2, 7), (0, 20)
    early_s = rng.choice([0.05, 0.1, 0.16])
    space: simulator.Space = (shoebox := simulator.Room(size_m, rt60_s, early_s))
    if place == "measured":
        space = replace(shoebox, early_s=0.03).with_tail_of(sounds.room(rng), RATE_HZ)
        space = replace(space, rt60_s=float(np.clip(space.rt60_s, 0.15, 1.2)))
    elif place == "open":
        space = _draw_outdoors(np.append(size_m[:2] * array_place, height_m), radius_m, rng)
        distances_m, elevations_deg, snr_db = (3, 100), (0, 35), rng.uniform(5, 55)
    room = Room(rt60_s, snr_db, size_m, height_m, array_place, space)
    return _Stage(sounds, rng, room, distances_m, elevations_deg, azimuths_deg)


def _draw_outdoors(array_m: np.ndarray, radius_m: float, rng: Rng) -> simulator.Outdoors:
    walls = [simulator.GROUND._replace(reflection=rng.uniform(0, 0.7) * (rng.random() < 0.5))]
    for _ in range(rng.choice([0, 1, 1, 2])):
        normal = unit_vector(rng.uniform(-180, 180), 0)
        gap_m = rng.uniform(3, 45) if rng.random() < 0.7 else radius_m + rng.uniform(0.1, 3)
        walls.append(simulator.Wall(array_m - normal * gap_m, normal, rng.uniform(0.5, 1)))
    return simulator.Outdoors(walls, rng.uniform(-60, -12), rng.uniform(0.2, 1))


def _render(
    array: Array, stage: _Stage, sources: list[Source], duration_s: float, fault_rate: float
) -> tuple[np.ndarray, list[str]]:
    """The audio, and the faults in it."""
    rng, room, pickup = stage.rng, stage.room, Pickup(array, RATE_HZ)
    samples, noise_rms = int(duration_s * RATE_HZ), 10 ** (-room.snr_db / 20)
    audio = pickup.diffuse(samples, rng, pink=True).T
    audio *= noise_rms / audio[:, 0].std()
    chances = {"hiss": 0.2, "fan": 0.3, "unmatched": 0.5, "glitches": 0.06, "ticks": 0.15}
    if array.positions_m and not array.sphere_radius_m:
        chances |= {"rain": 0.08, "baffled": 0.3}
    faults = [name for name, chance in chances.items() if rng.random() < chance * fault_rate]
    if "hiss" in faults:
        own = rng.standard_normal(audio.shape, np.float32) * noise_rms
        audio = audio * np.cos(angle := rng.uniform(0, np.pi / 2)) + own * np.sin(angle)
    if "fan" in faults:  # So faint that it is part of the background, and not among the answers.
        fan = stage.one(made.machine(duration_s, rng), 0, rng.uniform(-14, 0) - room.snr_db)
        sources = [*sources, fan]
    if "ticks" in faults:  # A room's small noises, which are not worth an event either.
        for at_s in rng.uniform(0, duration_s, int(duration_s / 2)):
            tick = stage.one(made.tick(rng), at_s, rng.uniform(-10, 0) - room.snr_db)
            sources = [*sources, tick]
    for source in sources:
        room.add(audio, pickup, source, rng)
    if "rain" in faults:
        positions_m, rate = np.array(array.positions_m), 10 ** rng.uniform(0.5, 1.8)
        drops = made.rain_on_the_housing(positions_m, samples, rate, rng)
        audio += drops * noise_rms * 10 ** rng.uniform(1, 2.2)
    audio = made.unmatched(audio, rng) if "unmatched" in faults else audio
    audio = made.baffled(audio, rng) if "baffled" in faults else audio
    audio = made.with_glitches(audio, noise_rms, rng) if "glitches" in faults else audio
    return (audio * (0.5 / np.abs(audio).max())).astype(np.float32), faults
