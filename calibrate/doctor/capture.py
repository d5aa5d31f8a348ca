"""The sound cards, and a short recording from the source."""

import logging
import time
from typing import NamedTuple

import numpy as np

from calibrate.doctor.report import Verdict
from edge.audio.choose import open_stream
from edge.audio.source import Source
from edge.frontend.resample import check_rate
from edge.frontend.settings import FrontEndSettings
from firmware_config.array import MOST_CHANNELS, Array
from firmware_config.array_file import PRESETS, load_array
from firmware_config.errors import EdgeError, needs_extra
from firmware_config.settings import ALSA_PREFIX

log = logging.getLogger(__name__)

_CARD_S, _FILE_S = 4.0, 60.0  # Longer finds rarer faults, and keeps the user waiting.
_STALL_S = 2.0  # Shorter would fail a card that is slow to start.
_MOST_VALUES = 1 << 25  # Bounds the memory for a wide, fast stream.
_CONVERTING = ("plug", "default", "sysdefault", "pulse", "pipewire")


class Recording(NamedTuple):
    samples: np.ndarray  # (samples, channels)
    rate_hz: int
    mixer: Verdict | None = None  # For a card whose array names mixer controls.


def check_cards(front_end: FrontEndSettings) -> Verdict:
    """Every card's first capture device, and what it grants when asked for all its channels."""
    with needs_extra("alsa"):
        import alsaaudio

    usable, others = [], []
    for card in alsaaudio.cards():
        try:
            with open_stream(f"{ALSA_PREFIX}hw:CARD={card}", MOST_CHANNELS, front_end) as source:
                presets = ", ".join(
                    name for name in PRESETS if load_array(name).wanted_channels == source.channels
                )
                usable.append(_granted(source) + (f", as for {presets}" if presets else ""))
        except EdgeError as error:
            others.append(Verdict.of("warning", str(error)).finding)
    if usable:
        return Verdict("ok", "\n".join(usable + others))
    return Verdict(
        "failed",
        "\n".join(["no sound card can be recorded from", *others]),
        "plug the array in, join the audio group, and stop any program that holds the card",
    )


def check_source(
    name: str, array: Array | None, front_end: FrontEndSettings, duration_s: float | None
) -> tuple[Verdict, Recording]:
    """A card is opened as edge-run opens it. With no array, it is asked for all its channels."""
    channels, controls = (array.wanted_channels, array.mixer) if array else (MOST_CHANNELS, ())
    with open_stream(name, channels, front_end, controls) as source:
        check_rate(source.rate_hz, front_end.sample_rate_hz, name)
        duration_s = duration_s or (_CARD_S if source.live else _FILE_S)
        if source.live:
            log.info("Listening for %g s; talk or clap near the array", duration_s)
        mixer = _check_mixer(source) if controls and source.live else None
        recording = Recording(_record(source, duration_s), source.rate_hz, mixer)
        finding = _granted(source)
    if source.overruns:
        finding += f", and lost audio in {source.overruns} overruns"
        return Verdict("warning", finding, "stop other heavy programs"), recording
    if source.live and name.removeprefix(ALSA_PREFIX).startswith(_CONVERTING):
        finding += ", but such a device converts, which hides a wrong channel count"
        return Verdict("warning", finding, "name the card as alsa:hw:CARD=NAME"), recording
    return Verdict("ok", finding), recording


def _check_mixer(source: Source) -> Verdict:
    if source.mixer_failed:
        fix = "compare the array's `mixer` with `amixer -c CARD scontrols`, and check the firmware"
        return Verdict("failed", f"cannot set {' and '.join(source.mixer_failed)}", fix)
    if source.mixer_changed:
        finding = f"{' and '.join(source.mixer_changed)}: muted or at another volume, and now set"
        fix = "none for edge-run, which sets them too; for other programs, run `sudo alsactl store`"
        return Verdict("warning", finding, fix)
    return Verdict("ok", "the controls are set as the array asks")


def _record(source: Source, duration_s: float) -> np.ndarray:
    wanted = min(max(1, round(duration_s * source.rate_hz)), _MOST_VALUES // source.channels)
    pieces, count, last_heard = [], 0, time.monotonic()
    for chunk in source:
        if len(chunk.samples):
            pieces.append(chunk.samples)
            count, last_heard = count + len(chunk.samples), time.monotonic()
        if count >= wanted:
            break
        if source.fault or time.monotonic() - last_heard > _STALL_S:
            raise EdgeError(
                f"{source.name}: opens, but its audio does not flow; plug it in again, "
                "or try another cable or a powered hub"
            )
    return np.concatenate(pieces)[:wanted]


def _granted(source: Source) -> str:
    stream = f"{source.channels} channel{'s' * (source.channels != 1)} at {source.rate_hz} Hz"
    format_name = getattr(source, "format_name", None)
    return f"{source.name} gives {stream}" + (f" in {format_name}" if format_name else "")
