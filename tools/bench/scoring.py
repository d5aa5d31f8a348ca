"""Score messages against the true events of a scene. docs/benchmarks.md has the rules."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from edge import Message
from firmware_config.geometry import angle_deg, unit_vector
from train.evaluation.matching import assign

Truth = dict[str, Any]
_HIT_DEG = 20


def error_deg(truth: Truth, message: Message) -> float:
    if message["azimuth"] is None:
        return 180.0
    azimuth = truth["azimuth"] + truth.get("speed", 0) * (
        min(message["t"], truth["offset"]) - truth["onset"]
    )
    found = unit_vector(message["azimuth"], message["elevation"] or 0)
    return float(angle_deg(found, unit_vector(azimuth, truth["elevation"])))


def by_event(messages: list[Message]) -> list[list[Message]]:
    events = defaultdict(list)
    for message in messages:
        events[message["id"]].append(message)
    return list(events.values())


def hits(truths: list[Truth], events: list[list[Message]]) -> list[tuple[Truth, list[Message]]]:
    """Pair each true event with at most one found event, the nearest in onset."""
    costs = np.full((len(truths), len(events)), np.inf)
    for row, truth in enumerate(truths):
        for column, (*_, end) in enumerate(events):
            in_time = (
                truth["onset"] - 0.5 <= end["onset"] <= truth["offset"] + 0.3
                and truth["onset"] <= (end["offset"] or 0) <= truth["offset"] + 2
            )
            if in_time and error_deg(truth, end) <= _HIT_DEG:
                costs[row, column] = abs(end["onset"] - truth["onset"])
    return [(truths[row], events[column]) for row, column in zip(*assign(costs), strict=True)]


@dataclass
class Tally:
    true: Counter[str] = field(default_factory=Counter)
    found: Counter[str] = field(default_factory=Counter)
    pairs: list[tuple[Truth, list[Message]]] = field(default_factory=list)

    def add(self, truths: list[Truth], messages: list[Message]) -> None:
        events = by_event(messages)
        self.true.update(truth["label"] for truth in truths)
        self.found.update(event[-1]["label"] for event in events)
        self.pairs += hits(truths, events)

    def named(self) -> Counter[str]:
        return Counter(t["label"] for t, event in self.pairs if t["label"] == event[-1]["label"])

    def summary(self) -> dict[str, float]:
        true, found, hit = self.true.total(), self.found.total(), len(self.pairs)
        located = [
            [m["t"] - t["onset"] for m in e if error_deg(t, m) <= _HIT_DEG] for t, e in self.pairs
        ]
        named = [
            [m["t"] - t["onset"] for m in e if m["label"] == t["label"]] for t, e in self.pairs
        ]
        figures = {
            "recall": hit / true,
            "precision": hit / max(found, 1),
            "f_located": 2 * hit / (true + found),
            "f_named": 2 * self.named().total() / (true + found),
            "mean_error_deg": np.mean([error_deg(truth, e[-1]) for truth, e in self.pairs]),
            "median_delay_s": np.median([max(0, each[0]) for each in located if each]),
            "median_name_delay_s": np.median([max(0, each[0]) for each in named if each]),
        }
        return {"events": true} | {
            name: round(float(value), 3) for name, value in figures.items() if np.isfinite(value)
        }
