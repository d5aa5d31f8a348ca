"""Set thresholds by false alarms an hour, as the device's own pipeline raises them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from edge.inference.backend import Backend
from edge.inference.manifest import ModelDescription
from train.clips.soundscapes import render_soundscape
from train.cores import on_all_cores
from train.evaluation.predict import event_histories

_LOWEST, _HIGHEST = 0.2, 0.95  # Above the highest, a class would hardly ever be named.
_CLEARANCE = 0.01


@dataclass(frozen=True)
class FalseAlarms:
    """For each class, the peak activity of every event that a very low threshold would name."""

    peaks: dict[str, list[float]]
    hours: float

    def per_hour(self, thresholds: Mapping[str, float]) -> float:
        count = sum(
            peak >= least for name, least in thresholds.items() for peak in self.peaks[name]
        )
        return round(count / self.hours, 1)

    def threshold(self, name: str, per_hour: float, least: float) -> float:
        """The lowest from `least` up that keeps this class to its budget."""
        beyond = sorted(self.peaks[name], reverse=True)[int(per_hour * self.hours) :]
        return max(least, min(round(max(beyond, default=0) + _CLEARANCE, 2), _HIGHEST))


def false_alarms(
    description: ModelDescription,
    open_backend: Callable[[], Backend],
    ambiences: Sequence[np.ndarray],
    rooms: Sequence[np.ndarray] = (),
) -> FalseAlarms:
    """Each of `ambiences`, mono and with no class in it, is played in a room of its own."""
    rate_hz = description.front_end.sample_rate_hz
    keen = description.with_thresholds(dict.fromkeys(description.classes, _LOWEST))

    def listen(index: int) -> list[tuple[str, float]]:
        rng = np.random.default_rng(index)
        array, audio, _ = render_soundscape(ambiences[index], rate_hz, rng, rooms)
        with open_backend() as backend:
            histories = event_histories(keen, backend, array, rate_hz, [audio])
        last_words = ({each.label: each.confidence for each in history} for history in histories)
        return [named for event in last_words for named in event.items()]

    found = [
        each for part in on_all_cores(listen, range(len(ambiences)), "Listening") for each in part
    ]
    peaks = {name: [peak for label, peak in found if label == name] for name in description.classes}
    return FalseAlarms(peaks, sum(map(len, ambiences)) / rate_hz / 3600)
