"""The files that --csv and --plot ask for."""

import gc
import os
from collections.abc import Sequence
from pathlib import Path

from edge.audio.source import Chunk, Source
from edge.events.message import Message
from edge.pipeline.listener import Listener
from edge.recordings.event_csv import csv_header, csv_rows
from edge.recordings.figure_file import FIGURE_SUFFIXES, check_plot, save_figure
from edge.recordings.find import AUDIO_SUFFIX, text_of
from edge.recordings.spectrogram import Spectrogram
from edge.service.observer import Observer
from firmware_config.atomic import check_writable, write_atomically
from firmware_config.errors import EdgeError


class Outputs(Observer):
    def __init__(
        self, csv: Path | None, plot: Path | None, several: Sequence[Path], inputs: Sequence[Path]
    ) -> None:
        """With `several` recordings, `plot` is a folder. What cannot be written is refused now."""
        self._csv, self._plot = csv, plot
        self._pictures = _picture_paths(plot, several) if plot and several else {}
        self._rows: list[str] = []
        self._name: str | None = None
        # Besides naming the format, this saves `a.wav` from a slip like `--csv a.wav b.wav`.
        if csv and csv.suffix.lower() != ".csv":
            raise EdgeError(f"{csv}: give --csv a name that ends in .csv")
        read = {os.path.realpath(path) for path in inputs}
        for path in filter(None, [csv, *(self._pictures.values() or [plot])]):
            if path is not csv:
                check_plot(path)
            _refuse_if_among(path, read)
            check_writable(path)

    def opened(self, source: Source, listener: Listener) -> None:
        self._name = source.name
        self._messages: list[Message] = []
        self._spectrogram = Spectrogram(listener) if self._plot else None

    def heard(self, chunk: Chunk) -> None:
        if self._spectrogram:
            self._spectrogram.add(chunk)

    def send(self, message: Message) -> None:
        if self._plot or (self._csv and message["phase"] == "end"):
            self._messages.append(message)

    def finish_recording(self) -> None:
        """Not called for one that could not be read to its end, which so leaves no trace."""
        if self._name is None:  # Stopped while waiting for a card.
            return
        self._rows.append(csv_rows(text_of(self._name), self._messages))
        if self._plot and self._spectrogram:
            from edge.recordings.picture import draw  # Late: it needs matplotlib.

            gc.collect()  # The last figure is full of cycles, and many would pile up.
            figure = draw(text_of(self._name), self._spectrogram, self._messages)
            save_figure(figure, self._pictures.get(self._name, self._plot))

    def write_csv(self) -> None:
        """If no recording could be read, an older file stays."""
        if self._csv and self._rows:
            try:
                write_atomically(self._csv, "".join([csv_header(), *self._rows]).encode())
            except OSError as error:
                raise EdgeError(f"{self._csv}: {error.strerror}; choose another --csv") from error


def check_tracks_path(path: Path, others: Sequence[Path]) -> None:
    """The suffix saves `a.wav` from a slip like `--tracks a.wav b.wav`."""
    if AUDIO_SUFFIX.fullmatch(path.suffix):
        raise EdgeError(f"{path}: tracks are lines of JSON; give --tracks a name like tracks.jsonl")
    _refuse_if_among(path, {os.path.realpath(each) for each in others})


def _refuse_if_among(path: Path, real_paths: set[str]) -> None:
    if os.path.realpath(path) in real_paths:
        raise EdgeError(
            f"{path}: is also an input or output, and would be lost; choose another name"
        )


def _picture_paths(folder: Path, recordings: Sequence[Path]) -> dict[str, Path]:
    """Subfolders and suffixes are kept, so that no two recordings share a picture."""
    if folder.suffix.lower() in FIGURE_SUFFIXES:
        raise EdgeError(f"{folder}: each recording gets its own picture, so give --plot a folder")
    places = {str(path): path.parent.resolve() / f"{path.name}.png" for path in recordings}
    root = os.path.commonpath([place.parent for place in places.values()])
    return {name: folder / place.relative_to(root) for name, place in places.items()}
