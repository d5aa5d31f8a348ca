"""Time a listener's stages from outside, so that they carry no timing code of their own."""

import time
from collections import defaultdict
from collections.abc import Callable
from typing import Any

from edge.pipeline.any_array import AnyArrayDetector
from edge.pipeline.listener import Listener

STAGES = ("front_end", "localise", "naming_features", "planes", "network", "events", "publish")


class StageTimer:
    """Adds up each stage's own time, less that of the stages it calls, over one block."""

    def __init__(self, listener: Listener) -> None:
        self._spent_s: dict[str, float] = defaultdict(float)
        self._in_callees_s = 0.0
        self.samples_ms: dict[str, list[float]] = {stage: [] for stage in STAGES}
        detector = listener.detector
        own: list[tuple[str, object, str]] = [("planes", detector, "planes")]
        if isinstance(detector, AnyArrayDetector):
            own = [
                ("localise", detector.tracker, "update"),
                ("naming_features", detector.classifier, "update"),
            ]
        for stage, part, method in (
            ("front_end", listener.front_end, "process"),
            *own,
            ("network", listener.backend, "infer"),
            ("events", listener, "process"),
        ):
            setattr(part, method, self.timed(stage, getattr(part, method)))

    def timed(self, stage: str, function: Callable[..., Any]) -> Callable[..., Any]:
        def wrapper(*arguments: Any) -> Any:
            outer_s, self._in_callees_s = self._in_callees_s, 0.0
            start = time.perf_counter()
            result = function(*arguments)
            elapsed_s = time.perf_counter() - start
            self._spent_s[stage] += elapsed_s - self._in_callees_s
            self._in_callees_s = outer_s + elapsed_s
            return result

        return wrapper

    def end_block(self) -> None:
        for stage, spent_s in self._spent_s.items():
            self.samples_ms[stage].append(spent_s * 1000)
        self._spent_s.clear()
