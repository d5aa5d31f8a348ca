"""One scene to the TAU 2019 recipe: still sources on a 10 degree grid, at 1 or 2 m."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.signal import fftconvolve, lfilter, resample_poly

from firmware_config.geometry import Geometry, angle_deg, unit_vector
from train.sets.clip import Clip
from train.synth.pickup import RATE_HZ, Pickup
from train.synth.room import Room

_LONGEST_EVENT_S = 6.0
_GAP_RANGE_S = (0.2, 2.0)
_EVENT_SPREAD_DB, _SCENE_SPREAD_DB = 5.0, 6.0
_EVENT_RMS = 0.012
_LEAST_APART_DEG = 9.0
# How a clip is varied. More hides what tells classes apart; less lets a network learn it by heart.
_SPEED_STEPS, _MOST_SPEED_STEPS = 32, 5
_MOST_TILT = 0.6  # The zero of a first-order filter: 12 dB between the lowest and highest sound.
_EXCERPT_SHARE = 0.3


@dataclass(frozen=True)
class Event:
    name: str
    samples: np.ndarray
    start: int
    azimuth_deg: int
    elevation_deg: int
    distance_m: int

    @property
    def stop(self) -> int:
        return self.start + len(self.samples)

    @property
    def direction(self) -> np.ndarray:
        return unit_vector(self.azimuth_deg, self.elevation_deg)


def direction_grid(geometry: Geometry, highest_deg: int) -> list[tuple[int, int]]:
    """A flat array or a line gets only the side that it reports."""
    top = highest_deg // 10 * 10
    grid = [(a, e) for a in range(-180, 180, 10) for e in range(-top, top + 1, 10)]
    return [each for each in grid if _is_reported(unit_vector(*each), geometry)]


def _is_reported(direction: np.ndarray, geometry: Geometry) -> bool:
    if geometry.rank == 2:
        return np.allclose(geometry.direction_from(geometry.axes @ direction), direction, atol=1e-4)
    return bool(direction @ geometry.side > -1e-6)


def plan_events(
    clips: Mapping[str, Sequence[Clip]],
    grid: Sequence[tuple[int, int]],
    length: int,
    overlap: int,
    varied: bool,
    rng: np.random.Generator,
) -> list[Event]:
    """`overlap` layers, each a row of events with pauses between."""
    events: list[Event] = []
    names = sorted(clips)
    for _ in range(overlap):
        stop = 0
        while (start := stop + int(rng.uniform(*_GAP_RANGE_S) * RATE_HZ)) < length - RATE_HZ // 4:
            name = names[rng.integers(len(names))]
            clip = clips[name][int(rng.integers(len(clips[name])))]
            samples = _vary(clip, rng) if varied else clip.samples[: clip.stops[-1]]
            size = min(int(_LONGEST_EVENT_S * RATE_HZ), length - start)
            azimuth, elevation = grid[int(rng.integers(len(grid)))]
            distance_m = int(rng.integers(1, 3))
            event = Event(name, samples[:size], start, azimuth, elevation, distance_m)
            if not any(_in_one_place_at_once(event, other) for other in events):
                events.append(event)
            stop = event.stop
    return sorted(events, key=lambda event: event.start)


def _vary(clip: Clip, rng: np.random.Generator) -> np.ndarray:
    """At another speed and colour, and at times entered at a later stretch of its sound."""
    start = rng.choice(clip.starts) if rng.random() < _EXCERPT_SHARE else 0
    samples = clip.samples[start : clip.stops[-1]][: int(_LONGEST_EVENT_S * RATE_HZ)]
    steps = _SPEED_STEPS + rng.integers(-_MOST_SPEED_STEPS, _MOST_SPEED_STEPS + 1)
    tilt = [1, rng.uniform(-_MOST_TILT, _MOST_TILT)]
    return lfilter(tilt, 1, resample_poly(samples, _SPEED_STEPS, steps)).astype(np.float32)


def _in_one_place_at_once(first: Event, second: Event) -> bool:
    together = first.start < second.stop and second.start < first.stop
    return together and bool(angle_deg(first.direction, second.direction) < _LEAST_APART_DEG)


def render_scene(
    events: Sequence[Event],
    length: int,
    room: Room,
    pickup: Pickup,
    snr_db: float,
    rng: np.random.Generator,
) -> np.ndarray:
    """(channels, samples). The SNR is that of an event of middle level, in the first channel."""
    array_m = room.draw_place(rng)
    scene_rms = _EVENT_RMS * 10 ** (rng.uniform(-1, 1) * _SCENE_SPREAD_DB / 20)
    gains = 10 ** (rng.uniform(-1, 1, len(events)) * _EVENT_SPREAD_DB / 20)
    audio = pickup.diffuse(length, rng, pink=True)
    audio *= scene_rms * 10 ** (-snr_db / 20) / audio[0].std()
    for event, gain in zip(events, gains.tolist(), strict=True):
        response = room.response(pickup, array_m, array_m + event.distance_m * event.direction, rng)
        wet = fftconvolve(event.samples[None], response, axes=1)[:, pickup.lead_taps :]
        target = audio[:, event.start : event.start + wet.shape[1]]
        scale = scene_rms * gain / wet[0, : len(event.samples)].std()
        target += wet[:, : target.shape[1]] * scale
    audio /= max(1, peak(audio) / 0.98)
    return audio


def peak(audio: np.ndarray) -> float:
    return float(max(audio.max(), -audio.min()))
