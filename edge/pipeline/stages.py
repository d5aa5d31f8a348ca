"""The seam through which a profiler learns where the pipeline's time goes."""

from collections.abc import Callable
from typing import Literal

import numpy as np

from edge.inference.backend import Backend

Stage = Literal[
    "front_end",
    "health",
    "localise",
    "separate",
    "naming_features",
    "planes",
    "network",
    "tagger",
    "tracks",
    "events",
    "publish",
]
StageDone = Callable[[Stage], None]


class Stages:
    """The pipeline says when a stage is done. That stage has had the time since the last."""

    def __init__(self) -> None:
        self._watcher: StageDone | None = None

    def watch(self, watcher: StageDone) -> None:
        self._watcher = watcher

    def done(self, stage: Stage) -> None:
        if self._watcher:
            self._watcher(stage)


class NetworkStage(Backend):
    """Makes a back end's work a stage of its own, within the stage that calls it."""

    def __init__(self, backend: Backend, stage_done: StageDone, caller: Stage) -> None:
        self._backend, self._stage_done, self._caller = backend, stage_done, caller
        self.name, self.precision = backend.name, backend.precision

    def infer(self, features: np.ndarray, slot: int = 0) -> np.ndarray:
        self._stage_done(self._caller)
        scores = self._backend.infer(features, slot)
        self._stage_done("network")
        return scores

    def reset(self, slot: int = 0) -> None:
        self._backend.reset(slot)

    def close(self) -> None:
        self._backend.close()
