"""Set the starter's thresholds on held-out sound, in the real pipeline."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.signal import resample_poly

from edge.inference.backend import Backend
from edge.inference.manifest import ModelDescription
from tools.recipes.starter_library import CLASSES, is_unlike_a_class
from train.clips.library import Library
from train.clips.thresholds import FalseAlarms, false_alarms
from train.clips.training import RATE_HZ
from train.sets.clip import Clip

# False names an hour: amid ambience and music, and amid everyday sounds that come one every few
# seconds, which few places are as bad as. The alarms share theirs. Other classes have one each.
_ALARMS_BUDGETS, _OTHER_BUDGETS = (3.0, 36.0), (10.0, 50.0)
# An alarm that is like many other sounds needs more of the budget. With less than the smallest
# share, a single held-out sound would set a threshold.
_ALARM_SHARES = {"gunshot": 0.25, "siren": 0.19}
_ALARM_SHARES |= dict.fromkeys(("glass_break", "chainsaw", "smoke_alarm", "baby_cry"), 0.14)
# A few hours cannot show every sound that is like an alarm, so one needs odds of four to one.
# Below the other bound, one class is often taken for another.
_LEAST_FOR_AN_ALARM, _LEAST = 0.8, 0.3
_SPEEDS = ((1, 1), (2, 3), (4, 3))  # As fractions. Each makes other birds and machines of them.
_ROOM_S, _PAUSE_S, _LONGEST_S = 45, 1.5, 5


def starter_thresholds(
    description: ModelDescription, open_backend: Callable[[], Backend], held_out: Library
) -> dict[str, float]:
    recorded = [each.astype(np.float32) for each in ambiences(held_out)]
    varied = [resample_poly(each, down, up) for up, down in _SPEEDS for each in recorded]
    found = [
        false_alarms(description, open_backend, recordings, held_out.rooms)
        for recordings in (varied, everyday_sounds(held_out))
    ]

    others = {name: _within_budgets(found, name, _OTHER_BUDGETS, _LEAST) for name in CLASSES}
    return others | alarm_thresholds(found, _ALARMS_BUDGETS, _LEAST_FOR_AN_ALARM)


def alarm_thresholds(
    found: Sequence[FalseAlarms], budgets: Sequence[float], least: float
) -> dict[str, float]:
    """Together the alarms keep to each of `budgets`, in the matching sound of `found`."""
    return {
        name: _within_budgets(found, name, [each * share for each in budgets], least)
        for name, share in _ALARM_SHARES.items()
    }


def _within_budgets(
    found: Sequence[FalseAlarms], name: str, budgets: Sequence[float], least: float
) -> float:
    pairs = zip(found, budgets, strict=True)
    return max(each.threshold(name, per_hour, least) for each, per_hour in pairs)


def ambiences(held_out: Library) -> list[np.ndarray]:
    clips = [clip for group in held_out.backgrounds for clip in group if is_unlike_a_class(clip)]
    return _in_rooms([clip.samples for clip in clips])


def everyday_sounds(held_out: Library) -> list[np.ndarray]:
    """In a random order, and with pauses in which a track ends."""
    continuous = {clip.path for group in held_out.backgrounds for clip in group}
    clips: list[Clip] = [clip for folder in held_out.folders[-1] for clip in folder]
    clips = [clip for clip in clips if clip.path not in continuous and is_unlike_a_class(clip)]
    pause = (0, round(_PAUSE_S * RATE_HZ))
    order = np.random.default_rng(0).permutation(len(clips))
    return _in_rooms([np.pad(clips[n].samples[: _LONGEST_S * RATE_HZ], pause) for n in order])


def _in_rooms(parts: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Joined end to end, and cut between parts into what each room plays."""
    rooms = np.cumsum([len(each) for each in parts]) // (_ROOM_S * RATE_HZ)
    places = np.split(np.arange(len(parts)), np.flatnonzero(np.diff(rooms)) + 1)
    return [np.concatenate([parts[index] for index in each]) for each in places]
