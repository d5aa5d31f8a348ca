"""One clip: read in any usual format, made mono, and with its long silences cut."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import av
import numpy as np
from scipy.signal import resample_poly

_SLICE_S = 0.02
_LOUD_RANGE_DB = 23.0
_PAUSE_S = 0.3
# A playlist among the clips must not make the decoder open other files or the network.
_CONTAINERS = "wav,w64,flac,ogg,mp3,aac,mov,aiff,caf,au,amr,asf,matroska,wv,nistsphere,voc,ircam"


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
    try:
        with (
            path.open("rb") as file,
            av.open(
                file, "r", options={"format_whitelist": _CONTAINERS}, metadata_errors="ignore"
            ) as container,
        ):
            to_float, parts, held_s = av.AudioResampler("flt"), [], 0.0
            for decoded in container.decode(audio=0):
                for frame in to_float.resample(decoded):
                    parts.append(frame.to_ndarray().reshape(frame.samples, -1))
                    held_s += frame.samples / frame.rate
                if held_s >= piece_s:
                    yield to_mono(np.concatenate(parts), decoded.rate, rate_hz)
                    parts, held_s = [], 0.0
            if parts:
                yield to_mono(np.concatenate(parts), decoded.rate, rate_hz)
    except (av.FFmpegError, IndexError, ValueError, OSError) as error:
        raise NotAudio(f"{path}: damaged, or not audio in a known format") from error


def to_mono(audio: np.ndarray, from_hz: int, to_hz: int) -> np.ndarray:
    """The loudest channel rather than the mean, in which spaced microphones would cancel."""
    audio = np.nan_to_num(audio, posinf=0, neginf=0)
    mono = audio[:, audio.std(axis=0).argmax()]
    return resample_poly(mono - mono.mean(), to_hz, from_hz)


def make_clip(mono: np.ndarray, rate_hz: int, path: Path | None = None) -> Clip | None:
    """None for silence."""
    width = round(_SLICE_S * rate_hz)
    slices = np.pad(mono, (0, -len(mono) % width)).reshape(-1, width)
    power = np.square(slices).mean(axis=1)
    if power.max(initial=0) < 1e-12:
        return None
    loud = np.flatnonzero(power > power.max() * 10 ** (-_LOUD_RANGE_DB / 10))
    stretches = np.split(loud, np.flatnonzero(np.diff(loud) * _SLICE_S > _PAUSE_S) + 1)
    pause = round(_PAUSE_S / _SLICE_S)
    kept = [slices[each[0] : each[-1] + 1 + pause].ravel() for each in stretches]
    starts = np.cumsum([0, *map(len, kept)])[:-1]
    lengths = np.array([each[-1] + 1 - each[0] for each in stretches]) * width
    samples = np.concatenate(kept) / np.sqrt(power.max())
    return Clip(samples.astype(np.float32), starts, starts + lengths, path)
