"""A model's answer for one recording, as spans: start_s, stop_s, class, azimuth, elevation."""

from collections import defaultdict
from collections.abc import Iterable
from math import ceil
from pathlib import Path

import numpy as np

from edge import Listener
from edge.audio.choose import open_source
from edge.events.detection import Detection
from edge.fixed_array.features import Standardiser
from edge.fixed_array.refinement import Refinement
from edge.fixed_array.window import SlidingWindow
from edge.inference.backend import Backend
from edge.inference.manifest import UNKNOWN, ModelDescription
from firmware_config.array import Array
from train.evaluation.choose import Model
from train.sets.angles import angles_of
from train.sets.cache import Features

_UNDIVIDED_FRAMES = 6016  # A minute of TDCAM's. Longer files are still cut, to limit memory.
_GPU_BATCH_FRAMES = 6016  # 32 of TDCAM's windows. On a CPU, one already fills the cache.
_STEP_S = 0.1
_HINDSIGHT_S = 0.5


class _Batches:
    """Collects windows and runs them together. In place of their output, gives its row numbers."""

    def __init__(self, model: Model, size: int, steps: int) -> None:
        self._backend, self._size, self._steps = model.backend, size, steps
        self._refine = Refinement(model.description)
        self._waiting: list[np.ndarray] = []
        self._outputs: list[np.ndarray] = []
        self._rows = 0

    def add(self, window: np.ndarray) -> np.ndarray:
        if len(self._waiting) == self._size:
            self._run()
        self._waiting.append(window.copy())
        self._rows += self._steps
        return np.arange(self._rows - self._steps, self._rows)[None]

    def finish(self) -> np.ndarray:
        """A row for each step of each window."""
        self._run()
        return np.concatenate(self._outputs)

    def _run(self) -> None:
        windows = np.concatenate(self._waiting)
        self._outputs += map(self._refine, windows, self._backend.infer(windows))
        self._waiting.clear()


def predict_fixed_array(model: Model, cached: Features, undivided: bool) -> np.ndarray:
    description = model.description
    fixed_array = description.fixed_array
    assert fixed_array
    if undivided:
        frames = min(
            _UNDIVIDED_FRAMES, cached.frames + -cached.frames % fixed_array.decision_frames
        )
        whole = {"window_frames": frames, "hop_frames": frames, "lookahead_frames": 0}
        fixed_array = fixed_array.model_copy(update=whole)
    batched = model.on_gpu and model.backend.name == "torch"  # A graph takes one window.
    size = ceil(_GPU_BATCH_FRAMES / fixed_array.window_frames) if batched else 1
    batches = _Batches(model, size, fixed_array.window_frames // fixed_array.frames_per_output)
    window, standardise = (
        SlidingWindow(fixed_array, batches.add),
        Standardiser(fixed_array.standardisation),
    )
    rows = []
    for start in range(0, cached.frames, fixed_array.window_frames):
        features = standardise(cached.read(start, fixed_array.window_frames))
        rows += [reported for _, reported in window.push(features)]
    rows += window.finish()
    outputs = batches.finish()[np.concatenate(rows)]
    steps, tracks = np.nonzero(outputs[..., 0] >= description.track_thresholds)
    edges = (steps[:, None] + [0, 1]) * fixed_array.frames_per_output - 0.5
    times_s = cached.first_centre_s + edges * cached.hop_s
    return np.column_stack([times_s, tracks, angles_of(outputs[steps, tracks, 1:])])


def predict_any_array(model: Model, audio: Path, array: Array) -> np.ndarray:
    """Each event has the name that it ended with. One that stayed unknown is left out."""
    description, backend, _ = model
    with open_source(str(audio), array, description.front_end) as source:
        chunks = (chunk.samples for chunk in source)
        histories = event_histories(description, backend, array, source.rate_hz, chunks)
    named = [each for each in histories if each[-1].label != UNKNOWN]
    spans = [_spans_of(each, description.classes.index(each[-1].label)) for each in named]
    return np.concatenate([np.empty((0, 5)), *spans])


def event_histories(
    description: ModelDescription,
    backend: Backend,
    array: Array,
    rate_hz: int,
    chunks: Iterable[np.ndarray],
) -> list[list[Detection]]:
    """For each source that the device would find, how it stood after each block."""
    histories = defaultdict(list)

    def note(detections: list[Detection]) -> None:
        for detection in detections:
            histories[detection.key].append(detection)

    listener = Listener(array, (description, backend), sample_rate_hz=rate_hz, observe=note)
    for chunk in chunks:
        listener.process(chunk)
    listener.flush()
    return list(histories.values())


def _spans_of(history: list[Detection], class_index: int) -> np.ndarray:
    """A moment's direction is the one reported a little later, when the tracker knows more."""
    last = history[-1]
    starts_s = np.arange(last.onset_s, last.last_heard_s, _STEP_S)
    heard_s = [each.last_heard_s for each in history[:-1]]
    directions = np.array([each.direction for each in history])
    angles = angles_of(directions[np.searchsorted(heard_s, starts_s + _HINDSIGHT_S)])
    stops_s = np.minimum(starts_s + _STEP_S, last.last_heard_s)
    return np.column_stack([starts_s, stops_s, np.full(len(starts_s), class_index), angles])
