"""What is on each channel of a recording, and whether the array's microphones are well."""

import numpy as np

from calibrate.channels import WIDEST_M, channel_roles
from calibrate.doctor.capture import Recording
from calibrate.doctor.report import Channel, Verdict
from edge import Listener
from edge.frontend.fixed import FULL_SCALE, to_q23
from edge.health import Health
from edge.health.levels import SILENT_DB
from edge.health.report import ALL_ZEROS
from firmware_config.geometry import Geometry

_LOOK_S = 0.25  # Longer could miss a fault that comes and goes.
_SURE_S = 1.1  # The listener needs this long to compare the microphones.
_FAINT_PEAK_DB = -70.0  # Higher would warn in a quiet room.
_NOT_RAW = ("processed", "loopback")


def measure_channels(recording: Recording) -> list[Channel]:
    roles = channel_roles(recording.samples, recording.rate_hz)
    channels = []
    for number, column in enumerate(recording.samples.T):
        samples = to_q23(column) / FULL_SCALE
        samples -= samples.mean()  # A DC offset is no sound.
        levels_db = 20 * np.log10([samples.std() + 1e-30, np.abs(samples).max() + 1e-30])
        level_db, peak_db = (levels_db.clip(SILENT_DB).round(1) + 0).tolist()  # No -0.0.
        channels.append(Channel(number, level_db, peak_db, roles[number]))
    return channels


def check_microphones(listener: Listener, recording: Recording, channels: list[Channel]) -> Verdict:
    """Also enters each microphone's place and state in `channels`."""
    health, array = _worst_health(listener, recording), listener.array
    own = [channels[each] for each in array.channel_map]
    silent = all(each.level_db <= SILENT_DB for each in own)
    for index, (channel, microphone) in enumerate(zip(own, health.microphones, strict=True)):
        channel.microphone, channel.state = index, "dead" if silent else microphone.state
    if silent:
        return Verdict.of("failed", ALL_ZEROS)
    if health.fault:
        return Verdict.of("warning" if _only_too_loud(health) else "failed", health.fault)
    # Roles mean nothing where the channels are not microphones close together.
    if array.ambisonics or Geometry(array).aperture_m > WIDEST_M:
        for each in own:
            each.looks_like = "silent" if each.level_db <= SILENT_DB else "microphone"
    if doubtful := [each for each in own if each.looks_like in _NOT_RAW]:
        finding = ", ".join(f"channel {e.channel} looks {e.looks_like}" for e in doubtful)
        fix = "list only raw microphones in the array's `channels`, or run edge-calibrate"
        return Verdict("warning", f"{finding}, and not like a raw microphone", fix)
    if (peak_db := max(each.peak_db for each in own)) < _FAINT_PEAK_DB:
        fix = "clap near the array and run this again, and raise the capture gain if it stays so"
        return Verdict("warning", f"the loudest sound reached only {peak_db} dBFS", fix)
    if len(recording.samples) < _SURE_S * recording.rate_hz:
        return Verdict("warning", "too short to compare the microphones", "give 2 s or more")
    return Verdict("ok", f"no fault in {len(recording.samples) / recording.rate_hz:.1f} s")


def _worst_health(listener: Listener, recording: Recording) -> Health:
    """A fault that comes and goes is a fault. Stretches of digital silence are not."""
    looks, step = [listener.health()], round(_LOOK_S * recording.rate_hz)
    for start in range(0, len(recording.samples), step):
        listener.process(recording.samples[start : start + step])
        if (health := listener.health()).fault != ALL_ZEROS:
            looks.append(health)
    return max(reversed(looks), key=_severity)


def _severity(health: Health) -> tuple[bool, int]:
    grave = bool(health.fault) and not _only_too_loud(health)
    return grave, sum(each.state != "ok" for each in health.microphones)


def _only_too_loud(health: Health) -> bool:
    """The clap that was asked for may well clip."""
    states = {(each.state, each.in_use) for each in health.microphones}
    return states - {("ok", True)} == {("clipping", True)}
