"""Slide a network's window over a stream, so that each step is reported exactly once."""

from collections.abc import Callable, Iterator

import numpy as np

from edge.inference.fixed_array import FixedArray


class SlidingWindow:
    def __init__(self, fixed_array: FixedArray, infer: Callable[[np.ndarray], np.ndarray]) -> None:
        """`infer` maps one window, (1, channels, frames, bands), to (1, steps, tracks, 4)."""
        self._fixed_array, self._infer = fixed_array, infer
        self.reset()

    def reset(self) -> None:
        self._parts: list[np.ndarray] = []
        self._frames = self._reported = 0
        self.end_frame = self._fixed_array.window_frames  # Of the window in hand, or else the next.

    def push(self, features: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
        """For each window that `features` completes: its last frame, and its new steps' output."""
        self._parts.append(features)
        self._frames += features.shape[1]
        while (end := self.end_frame) <= self._frames:
            outputs = self._report(end, until=end - self._fixed_array.lookahead_frames)
            self.end_frame += self._fixed_array.hop_frames
            yield end, outputs

    def finish(self) -> Iterator[np.ndarray]:
        """The steps that are left. The last window ends with the stream, or is filled up."""
        if self._reported >= self._frames:
            return
        until = self._frames + -self._frames % self._fixed_array.decision_frames
        end = max(until, self._fixed_array.window_frames)
        self._parts.append(self._parts[-1][:, -1:].repeat(end - self._frames, axis=1))
        self._frames = end
        yield self._report(end, until)

    def _report(self, end: int, until: int) -> np.ndarray:
        held = self._parts[0] if len(self._parts) == 1 else np.concatenate(self._parts, axis=1)
        start, step = end - self._fixed_array.window_frames, self._fixed_array.frames_per_output
        held = held[:, held.shape[1] - (self._frames - start) :]
        self._parts = [held]
        output = self._infer(np.ascontiguousarray(held[None, :, : end - start]))[0]
        first, self._reported = self._reported, until
        return output[(first - start) // step : (until - start) // step]
