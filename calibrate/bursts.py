"""Find the bursts, or claps, in a recording."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

RATE_HZ = 16000  # Everything is measured at this rate, in the band that edge-run uses.
STEP = RATE_HZ // 100
_ABOVE_FLOOR = 4.0  # Powers, as ratios.
_BELOW_PEAK = 100.0  # More finds a weaker burst, and more footsteps.
_BELOW_TYPICAL = 30.0  # The same, for a whole burst's energy.
_BELOW_NEXT = 5.0  # Less parts bursts in a livelier room, and clips a slow fade-in.
_SHORTEST_PAUSE_STEPS = 12  # Shorter would cut a burst at a dropout.
_HELD_STEPS, _AHEAD_STEPS = 10, 20  # The next burst holds so long, within so far.
_LONG_STEPS = 50  # Longer sounds are bursts, and shorter ones claps.


def envelope(samples: np.ndarray) -> np.ndarray:
    """(steps, channels) of power. The difference takes out rumble and any offset."""
    steps = samples[: len(samples) // STEP * STEP].reshape(-1, STEP, samples.shape[1])
    return np.stack([np.diff(steps[..., k]).var(axis=1) for k in range(steps.shape[2])], axis=1)


def find_bursts(power: np.ndarray) -> list[slice]:
    """The samples of each burst, in order, from the recording's `envelope`."""
    power = power[:, power.any(axis=0)]
    if not power.size:
        return []
    level = np.median(power / power.mean(axis=0), axis=1)
    if not level.any():
        return []
    # The third loudest half second, since one slammed door is not the measure of the bursts.
    peak = np.sort(np.maximum.reduceat(level, np.arange(0, len(level), _LONG_STEPS)))[-3:][0]
    floor = np.quantile(level[level > 0], 0.1)  # Digital silence is not the room's quiet,
    if peak < _ABOVE_FLOOR * floor and not level[0]:  # unless there is no other.
        floor = 0.0
    # In a live room the echo fills a short pause, which then shows only against the next burst.
    coming = _ahead(_ahead(level, _HELD_STEPS).min(axis=1), _AHEAD_STEPS).max(axis=1)
    least = max(_ABOVE_FLOOR * floor, peak / _BELOW_PEAK)
    loud = np.flatnonzero(level > np.maximum(least, coming / _BELOW_NEXT))
    if not len(loud):
        return []
    runs = np.split(loud, np.flatnonzero(np.diff(loud) > _SHORTEST_PAUSE_STEPS) + 1)
    # Footsteps and handling are shorter or weaker than the test sound.
    energy = np.array([level[run].sum() for run in runs])
    steps = np.array([len(run) for run in runs])
    wanted = steps >= _LONG_STEPS if (steps >= _LONG_STEPS).sum() >= 3 else energy > 0
    usual = np.quantile(energy[wanted], 0.75)
    kept = (energy > usual / _BELOW_TYPICAL) & (steps > 0.3 * np.median(steps[wanted]))
    return [
        slice(run[0] * STEP, (run[-1] + 1) * STEP)
        for run, keep in zip(runs, kept, strict=True)
        if keep
    ]


def _ahead(level: np.ndarray, steps: int) -> np.ndarray:
    """(len(level), steps): each step with those that follow it."""
    return sliding_window_view(np.pad(level, (0, steps - 1)), steps)
