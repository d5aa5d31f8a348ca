"""How far a run has come through its recordings: a bar on a terminal, else a line for each."""

import logging
import os
import sys
import time
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

from edge.audio.source import Chunk, Source
from edge.pipeline.listener import Listener
from edge.publish.stdout import printable
from edge.service.observer import Observer

if TYPE_CHECKING:
    import rich.progress

log = logging.getLogger(__name__)

_PATIENCE_S = 1.0  # A shorter run needs no bar.


class Progress(Observer):
    def __init__(self, paths: Sequence[Path], duration_s: float | None) -> None:
        self._stack = ExitStack()
        self._numbers = {str(path): number for number, path in enumerate(paths)}
        self._duration_s, self._on_terminal = duration_s or float("inf"), sys.stderr.isatty()
        self._bar: rich.progress.Progress | None = None
        self._bar_due_s = 0.0

    def opened(self, source: Source, listener: Listener) -> None:
        self._bar_due_s = self._bar_due_s or time.monotonic() + _PATIENCE_S
        self._before, self._samples_read = self._numbers.get(source.name, 0), 0
        self._samples = min(source.duration_s or 1, self._duration_s) * source.rate_hz
        self._caption = printable(Path(source.name).name)
        if len(self._numbers) > 1:
            place = f"[{self._before + 1}/{len(self._numbers)}]"
            self._caption = f"{place} {self._caption}"
            if not self._on_terminal:
                log.info("%s %s", place, printable(source.name))

    def heard(self, chunk: Chunk) -> None:
        self._samples_read += len(chunk.samples)
        if self._on_terminal and time.monotonic() > self._bar_due_s:
            bar = self._bar = self._bar or self._start_bar()
            done = self._before + min(self._samples_read / self._samples, 1)
            bar.update(bar.task_ids[0], completed=done, description=self._caption)

    def close(self) -> None:
        self._stack.close()

    def _start_bar(self) -> "rich.progress.Progress":
        from rich import console, progress

        bar = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.TaskProgressColumn(),
            progress.TimeRemainingColumn(),
            console=console.Console(stderr=True, soft_wrap=True),
            transient=True,
            refresh_per_second=4,
            # Rich would send results to the bar's terminal even if they were meant for a pipe.
            redirect_stdout=os.path.sameopenfile(sys.stdout.fileno(), sys.stderr.fileno()),
        )
        bar.add_task("", total=len(self._numbers))
        self._stack.enter_context(bar)
        for handler in logging.root.handlers:  # So that logs appear above the bar, not through it.
            if isinstance(handler, logging.StreamHandler):
                self._stack.callback(handler.setStream, handler.setStream(sys.stderr))
        return bar
