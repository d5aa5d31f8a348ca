"""From a recording to its microphones, its bursts and their paths."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from calibrate.bursts import RATE_HZ, envelope, find_bursts
from calibrate.channels import Role, channel_roles
from calibrate.delays import measure_delays
from calibrate.shape import FRAME_BURSTS
from firmware_config.array import GAIN_RANGE, MOST_MICROPHONES
from firmware_config.errors import CheckFailed

MOST_BURSTS = 30  # More gains little, and is slower.
FIRST_PLACES = ("the front", "the left", "above")
_LEAST_COHERENCE = 0.45  # Less keeps bursts whose delays are less sure.
_SMEARED = 0.78  # Of the usual coherence. More takes a poor microphone for a mix.


@dataclass(frozen=True)
class Heard:
    roles: list[Role]  # For each channel of the stream.
    channels: list[int]  # The microphones among them.
    gains: np.ndarray
    bursts: list[slice]  # The clear ones, which have a row in `paths_mm`.
    unclear: list[slice]
    paths_mm: np.ndarray  # (bursts, microphones), each row with a mean of 0
    ripple_mm: float


def hear(
    samples: np.ndarray, speed_of_sound_m_s: float, least_bursts: int, expected: Sequence[int] = ()
) -> Heard:
    """`samples` is (samples, channels) at RATE_HZ, and a known array names `expected` channels."""
    roles = channel_roles(samples, RATE_HZ)
    # With no echo, three bursts let any three microphones predict a fourth, as if it were a mix.
    doubted = [k for k, role in enumerate(roles) if role == "processed" and k in expected]
    if len(doubted) == 1 and roles.count("microphone") == len(expected) - 1 >= FRAME_BURSTS:
        roles[doubted[0]] = "microphone"
    bursts = find_bursts(envelope(samples[:, _microphones(roles)]))[:MOST_BURSTS]
    _check_count(len(bursts), least_bursts)
    while True:
        channels = _microphones(roles)
        delays = measure_delays(samples[:, channels], bursts)
        agreement = np.median(delays.coherence, axis=0)
        # Noise can hide that a channel is a mix, but a mix also smears the direct sound.
        mixes = delays.odd_treble & (agreement < _SMEARED * np.median(agreement))
        if not mixes.any():
            break
        for each in np.flatnonzero(mixes):
            roles[channels[each]] = "processed"
    for channel, gain, each in zip(channels, delays.gains, agreement, strict=True):
        if not GAIN_RANGE[0] < abs(gain) < GAIN_RANGE[1] or each < 0.5 * np.median(agreement):
            raise CheckFailed(
                f"channel {channel} hears the bursts very differently from the others; check that "
                "its microphone is uncovered, and its level in the mixer, then record again"
            )
    clarity = delays.coherence.mean(axis=1)
    clear = clarity > max(_LEAST_COHERENCE, 0.7 * np.median(clarity))
    if not clear[:FRAME_BURSTS].all():
        raise unusable_first_burst(bursts, int(clear.argmin()))
    _check_count(clear.sum(), least_bursts)
    mm_per_s = 1000 * speed_of_sound_m_s
    return Heard(
        roles,
        channels,
        delays.gains,
        [bursts[each] for each in np.flatnonzero(clear)],
        [bursts[each] for each in np.flatnonzero(~clear)],
        delays.seconds[clear] * mm_per_s,
        delays.ripple_s * mm_per_s,
    )


def describe_others(roles: list[Role]) -> str:
    others = [f"{channel} is {role}" for channel, role in enumerate(roles) if role != "microphone"]
    return f" ({', '.join(others[:8])})" if others else ""


def unusable_first_burst(bursts: list[slice], which: int) -> CheckFailed:
    return CheckFailed(
        f"the burst from {FIRST_PLACES[which]}, at {bursts[which].start / RATE_HZ:.1f} s, does not "
        "come clearly from one place; record again, louder or nearer, with the phone held still"
    )


def _microphones(roles: list[Role]) -> list[int]:
    channels = [channel for channel, role in enumerate(roles) if role == "microphone"]
    if not 2 <= len(channels) <= MOST_MICROPHONES:
        raise CheckFailed(
            f"{len(channels)} of its channels are raw microphones{describe_others(roles)}, and "
            f"2 to {MOST_MICROPHONES} are needed; check the board's firmware and the mixer's levels"
        )
    return channels


def _check_count(count: int, least: int) -> None:
    if count < least:
        rest = ", then nine or more other directions" * (least > FRAME_BURSTS)
        raise CheckFailed(
            f"holds {count} clear burst{'s' * (count != 1)}, which is too few; after 2 s of quiet, "
            f"record loud bursts with pauses between, from the front, the left and above{rest}"
        )
