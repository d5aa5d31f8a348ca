"""One clip: read in any usual format, made mono, and with its long silences cut."""

import hashlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import av
import numpy as np
import soundfile

from edge.audio.floats import HIGHEST_SCALE
from edge.audio.header import check_header
from firmware_config.errors import EdgeError

_SLICE_S = 0.02
_LOUD_RANGE_DB = 23.0
_PAUSE_S = 0.3
# A playlist among the clips must not make the decoder open other files or the network.
_CONTAINERS = "wav,w64,flac,ogg,mp3,aac,mov,aiff,caf,au,amr,asf,matroska,wv,nistsphere,voc,ircam"
# Before 19, PyAV refuses a file with a tag that is not UTF-8. Python 3.10 has no release so late.
_IS_STRICT = int(av.__version__.split(".")[0]) < 19
ANY_TAGS: dict[str, Any] = {"metadata_errors": "ignore"} if _IS_STRICT else {}


class NotAudio(Exception):
    pass


@dataclass(frozen=True)
class Clip:
    """`starts` and `stops` say where each stretch of sound lies in the samples."""

    samples: np.ndarray
    starts: np.ndarray
    stops: np.ndarray
    path: Path | None = None

    @property
    def fingerprint(self) -> bytes:
        return hashlib.sha256(self.samples.tobytes()).digest()


def read_pieces(path: Path, piece_s: float, rate_hz: int) -> Iterator[np.ndarray]:
    """Mono pieces at `rate_hz`, so that a long recording is never in memory whole."""
    channel, parts, held = None, [], 0
    for part in chain(_decode(path, rate_hz), [None]):
        if part is not None:
            parts.append(part)
            held += len(part)
        if parts and (part is None or held >= piece_s * rate_hz):
            audio = _without_bad_samples(np.concatenate(parts))
            if channel is None and audio.any():
                # The loudest rather than the mean, in which spaced microphones would cancel.
                channel = audio.std(axis=0).argmax()
            yield np.ascontiguousarray(audio[:, channel or 0])
            parts, held = [], 0


def _without_bad_samples(audio: np.ndarray) -> np.ndarray:
    """They become the channel's median, since on a DC offset a zero would be the loudest sound."""
    bad = ~(np.abs(audio) <= HIGHEST_SCALE)
    if not bad.any():
        return audio
    return np.where(bad, np.ma.median(np.ma.array(audio, mask=bad), axis=0).filled(0), audio)


def _decode(path: Path, rate_hz: int) -> Iterator[np.ndarray]:
    # Searching a WAV for a hidden DTS stream would take longer than reading it.
    options = {"format_whitelist": _CONTAINERS, "max_probe_packets": "1"}
    try:
        with (
            path.open("rb") as file,
            av.open(file, "r", options=options, **ANY_TAGS) as container,
        ):
            if container.format.name == "wav":
                _check_length(path)
            resampler = av.AudioResampler("flt", rate=rate_hz)
            for decoded in chain(container.decode(audio=0), [None]):
                for frame in resampler.resample(decoded):
                    yield frame.to_ndarray().reshape(frame.samples, -1)
    except (av.FFmpegError, IndexError, ValueError, OSError) as error:
        raise NotAudio(f"{path}: damaged, or not audio in a known format") from error


def _check_length(path: Path) -> None:
    """The decoder reads on past a length of 0, but trusts any other that a header gives."""
    try:
        with (
            suppress(soundfile.LibsndfileError),  # It knows fewer codecs than the decoder.
            path.open("rb") as raw,
            soundfile.SoundFile(raw.fileno(), closefd=False) as file,
        ):
            if file.frames:
                check_header(file, raw.fileno(), str(path))
    except EdgeError as error:
        raise NotAudio(str(error)) from error


def split_at_pauses(loud: np.ndarray, pause: int) -> list[np.ndarray]:
    """The numbers of loud slices, cut wherever two are more than `pause` apart."""
    return np.split(loud, np.flatnonzero(np.diff(loud) > pause) + 1)


def make_clip(mono: np.ndarray, rate_hz: int, path: Path | None = None) -> Clip | None:
    """None for silence."""
    width = round(_SLICE_S * rate_hz)
    slices = np.pad(mono - mono.mean(), (0, -len(mono) % width)).reshape(-1, width)
    power = np.square(slices).mean(axis=1)
    if power.max() < 1e-12:
        return None
    loud = np.flatnonzero(power > power.max() * 10 ** (-_LOUD_RANGE_DB / 10))
    pause = round(_PAUSE_S / _SLICE_S)
    stretches = split_at_pauses(loud, pause)
    kept = [slices[each[0] : each[-1] + 1 + pause].ravel() for each in stretches]
    starts = np.cumsum([0, *map(len, kept)])[:-1]
    lengths = np.array([each[-1] + 1 - each[0] for each in stretches]) * width
    samples = np.concatenate(kept) / np.sqrt(power.max())
    return Clip(samples.astype(np.float32), starts, starts + lengths, path)


def whole_clip(mono: np.ndarray, rate_hz: int, path: Path | None = None) -> Clip | None:
    """With its quiet parts, as a background has them. None for silence."""
    if mono.std() < 1e-6:
        return None
    return Clip((mono - mono.mean()) / mono.std(), np.array([0]), np.array([len(mono)]), path)
