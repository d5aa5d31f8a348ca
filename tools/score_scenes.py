"""Score the pipeline on a folder of scenes with known answers. docs/benchmarks.md has the rules."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment

from edge import Message
from edge.commands.command_line import print_result, run_command
from edge.service.session import listen, open_pipeline
from firmware_config.geometry import angle_deg, unit_vector
from firmware_config.settings import load_settings
from tools.scene_files import array_path, read_truth, scene_paths

Truth = dict[str, Any]
_HIT_DEG = 20
_NO_HIT = 1e6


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
    costs = np.full((len(truths), len(events)), _NO_HIT)
    for row, truth in enumerate(truths):
        for column, (*_, end) in enumerate(events):
            in_time = (
                truth["onset"] - 0.5 <= end["onset"] <= truth["offset"] + 0.3
                and truth["onset"] <= (end["offset"] or 0) <= truth["offset"] + 2
            )
            if in_time and error_deg(truth, end) <= _HIT_DEG:
                costs[row, column] = abs(end["onset"] - truth["onset"])
    pairs = zip(*linear_sum_assignment(costs), strict=True)
    return [(truths[row], events[column]) for row, column in pairs if costs[row, column] < _NO_HIT]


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


def score_scenes(scenes: Path, model: Path | None = None, precision: str = "auto") -> None:
    """Scores for each kind of scene, for all of them, and named F by class."""
    tallies: dict[str, Tally] = defaultdict(Tally)
    for wav in scene_paths(scenes):
        settings = load_settings(
            source=str(wav), array=str(array_path(wav)), model=model, precision=precision
        )
        messages: list[Message] = []
        with open_pipeline(settings) as (source, listener):
            listen(source, listener, messages.append, None)
        for kind in ("all", wav.stem.split("_")[1]):
            tallies[kind].add(read_truth(wav), messages)
    whole = tallies["all"]
    by_class = {
        label: round(2 * whole.named()[label] / (count + whole.found[label]), 2)
        for label, count in sorted(whole.true.items())
    }
    print_result({kind: each.summary() for kind, each in tallies.items()} | {"by_class": by_class})


if __name__ == "__main__":
    run_command(score_scenes)
