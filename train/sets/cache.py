"""Features on disk, read a piece at a time, so that a set may be larger than memory."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from edge.audio.choose import open_source
from edge.fixed_array.features import FeatureExtractor
from edge.frontend.settings import FrontEndSettings
from edge.frontend.stream import SpectrumStream
from edge.inference.fixed_array import Input
from firmware_config.array import Array
from firmware_config.errors import EdgeError
from firmware_config.geometry import Geometry
from train.cores import on_all_cores

_VERSION = 1  # Raise this when the features change, so that old files are not used.
_PIECE_VALUES = 1 << 16
_HEADER = np.dtype([("first_centre_s", "<f8"), ("channels", "<i4"), ("bands", "<i4")])


class Features:
    """One recording's file: a header, then float16 (frames, channels, bands)."""

    def __init__(self, path: Path, hop_s: float) -> None:
        self._path, self.hop_s = path, hop_s
        self.first_centre_s, *shape = np.fromfile(path, _HEADER, 1)[0].item()
        self._shape, self._values = shape, shape[0] * shape[1]
        self.frames = (path.stat().st_size - _HEADER.itemsize) // (2 * self._values)

    def read(self, start: int, frames: int) -> np.ndarray:
        """(channels, frames, bands), shorter at the end of the recording."""
        offset = _HEADER.itemsize + 2 * self._values * start
        values = np.fromfile(self._path, "<f2", frames * self._values, offset=offset)
        return values.reshape(-1, *self._shape).swapaxes(0, 1)

    def frame_at(self, time_s: np.ndarray) -> np.ndarray:
        """The first frame whose centre is not before each time."""
        return np.ceil((time_s - self.first_centre_s) / self.hop_s).clip(0, self.frames).astype(int)


class FeatureCache:
    def __init__(self, settings: FrontEndSettings, inputs: Sequence[Input], array: Array) -> None:
        self._settings, self._array = settings, array
        self._extract = FeatureExtractor(settings, inputs, Geometry(array))
        home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
        recipe: tuple[object, ...] = (
            _VERSION,
            settings,
            list(inputs),
            array.channel_map,
            array.gains,
        )
        if "band_directions" in inputs:
            recipe += (array.positions_m, array.sphere_radius_m)
        self.folder = home / "edge-seld/features" / _digest(recipe)

    def fill(self, paths: Sequence[Path]) -> list[Features]:
        """Make the files that are missing. Processes of one run start at different places."""
        share = int(os.environ.get("LOCAL_RANK", 0)) / int(os.environ.get("LOCAL_WORLD_SIZE", 1))
        first = int(share * len(paths))
        turned = dict.fromkeys([*paths[first:], *paths[:first]])
        missing = [audio for audio in turned if not self._path(audio).exists()]
        on_all_cores(self._write, missing, "Features")
        return [Features(self._path(audio), self._settings.hop_s) for audio in paths]

    def _path(self, audio: Path) -> Path:
        status = audio.stat()
        return self.folder / _digest((audio.resolve(), status.st_size, status.st_mtime_ns))

    def _write(self, audio: Path) -> None:
        if self._path(audio).exists():  # Another process of the run came first.
            return
        draft = self.folder / f".draft.{os.uname().nodename}.{os.getpid()}"
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            with draft.open("wb") as file:
                for first_centre_s, features in self._compute(audio):
                    if not file.tell():
                        header = (first_centre_s, *features.shape[::2])
                        file.write(np.array(header, _HEADER).tobytes())
                    file.write(features.swapaxes(0, 1).astype("<f2").tobytes())
                if not file.tell():
                    raise EdgeError(f"{audio}: is shorter than one frame; remove it")
            draft.replace(self._path(audio))
        except OSError as error:
            raise EdgeError(
                f"{self.folder}: {error.strerror}; make room, or set XDG_CACHE_HOME to another disk"
            ) from error
        finally:
            if draft.exists():
                draft.unlink()

    def _compute(self, audio: Path) -> Iterator[tuple[float, np.ndarray]]:
        piece = _PIECE_VALUES // self._array.microphones
        with open_source(str(audio), self._array, self._settings) as source:
            stream = SpectrumStream(self._settings, self._array, source.rate_hz, 1)
            for chunk in source:
                for start in range(0, len(chunk.samples), piece):
                    if spectra := stream.process(chunk.samples[start : start + piece]):
                        yield stream.first_centre_s, self._extract(spectra)


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:24]
