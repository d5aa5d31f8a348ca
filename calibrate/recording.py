"""Read a calibration recording from a file, or guide the installer through one on a card."""

import logging
from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from calibrate.bursts import RATE_HZ, STEP, envelope, find_bursts
from calibrate.hearing import FIRST_PLACES
from calibrate.phone_sound import BURSTS
from edge.audio.choose import open_stream
from edge.audio.source import Source
from edge.frontend.fixed import FULL_SCALE, to_q23
from edge.frontend.resample import Resampler, check_rate
from edge.frontend.settings import FrontEndSettings
from firmware_config.array import MOST_CHANNELS, Array
from firmware_config.errors import EdgeError

log = logging.getLogger(__name__)

_LONGEST_S = 300
_QUIET_S, _PAUSE_S = 2.0, 0.4
_PATIENCE_S, _FIRST_PATIENCE_S = 12.0, 60.0  # Longer allows for a slower walk.


def read_recording(name: str, known: Array | None) -> np.ndarray:
    """(samples, channels) of float32 at RATE_HZ."""
    # Asked for too many channels, a card gives all that it has.
    channels = known.wanted_channels if known else MOST_CHANNELS
    front_end, mixer = FrontEndSettings(sample_rate_hz=RATE_HZ), known.mixer if known else ()
    with open_stream(name, channels, front_end, mixer) as source:
        check_rate(source.rate_hz, RATE_HZ, name)
        if known and (known.stream_channels or source.channels < known.microphones):
            known.check_stream(source.channels, name)
        if not 2 <= source.channels <= MOST_CHANNELS:
            raise EdgeError(
                f"{name}: has {source.channels} channel{'s' * (source.channels != 1)}, and 2 to "
                f"{MOST_CHANNELS} are needed; record the raw channels, and check the firmware"
            )
        if (source.duration_s or 0) > _LONGEST_S:
            raise EdgeError(f"{name}: is longer than {_LONGEST_S} s; cut it down to the bursts")
        pieces = _pieces(source)
        if source.live:
            pieces = _guided(pieces, len(FIRST_PLACES) if known else BURSTS)
        recorded = list(pieces)
    if sum(map(len, recorded)) < _QUIET_S * RATE_HZ:
        raise EdgeError(f"{name}: holds under {_QUIET_S:g} s; record some quiet, then the bursts")
    return np.concatenate(recorded)


def _pieces(source: Source) -> Iterator[np.ndarray]:
    resampler = None
    if source.rate_hz != RATE_HZ:
        resampler = Resampler(source.rate_hz, RATE_HZ, source.channels)
    for chunk in source:
        if source.fault:
            raise EdgeError(
                f"{source.name}: stopped giving audio; check the cable, and start again"
            )
        audio = to_q23(chunk.samples.T)
        yield ((resampler.process(audio) if resampler else audio).T / FULL_SCALE).astype(np.float32)


def _guided(pieces: Iterator[np.ndarray], wanted: int) -> Iterator[np.ndarray]:
    """Pass the audio on, and prompt for each burst, until there are enough or they stop coming."""
    log.info("Keep quiet for a moment. Ctrl-C ends the recording early.")
    powers, rest = [], None
    prompted, prompted_s = -1, 0.0
    with suppress(KeyboardInterrupt):
        for piece in pieces:
            yield piece
            rest = piece if rest is None else np.concatenate([rest, piece])
            powers.append(envelope(rest))
            rest, power = rest[len(powers[-1]) * STEP :], np.concatenate(powers)
            now_s = len(power) * STEP / RATE_HZ
            heard = sum(burst.stop / RATE_HZ < now_s - _PAUSE_S for burst in find_bursts(power))
            patience_s = _PATIENCE_S if heard >= len(FIRST_PLACES) else _FIRST_PATIENCE_S
            if heard >= wanted or now_s > min(prompted_s + patience_s, _LONGEST_S):
                return
            if heard != prompted and now_s >= _QUIET_S:
                prompted, prompted_s = heard, now_s
                log.info("Burst %d of %d: from %s", heard + 1, wanted, _place(heard))


def _place(heard: int) -> str:
    if heard < len(FIRST_PLACES):
        return f"{FIRST_PLACES[heard]}, 1 to 2 m away"
    return "a step further round: level with a flat board, or else at another height"
