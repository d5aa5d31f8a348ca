"""Add up each stage's time over one block."""

import time
from collections import defaultdict
from typing import get_args

from edge.pipeline.stages import Stage


class StageTimer:
    def __init__(self) -> None:
        self.samples_ms: dict[str, list[float]] = {stage: [] for stage in get_args(Stage)}
        self.begin_block()

    def begin_block(self) -> None:
        self._spent_s: dict[Stage, float] = defaultdict(float)
        self._since = time.perf_counter()

    def stage_done(self, stage: Stage) -> None:
        began, self._since = self._since, time.perf_counter()
        self._spent_s[stage] += self._since - began

    def end_block(self) -> None:
        for stage, spent_s in self._spent_s.items():
            self.samples_ms[stage].append(spent_s * 1000)
