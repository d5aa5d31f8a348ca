"""A ring of six with bursts around it, and a way to watch its health."""

from functools import cache
from typing import NamedTuple

import numpy as np

from edge import Listener
from firmware_config.array_file import load_array
from tests.support.events import MILD, noise_burst, one_burst
from tools.scenes import Source, render

RATE_HZ = 16000
RING = np.array(load_array("respeaker-6").positions_m)
AZIMUTHS = (40, -100, 160, -20)


@cache
def ring_scene():
    """14 s, with a burst from each of AZIMUTHS at 1.5, 4.5, 7.5 and 10.5 s."""
    sources = [Source(noise_burst(1, n), 1.5 + 3 * n, each) for n, each in enumerate(AZIMUTHS)]
    audio = render(RING, sources, 14, MILD)
    audio.flags.writeable = False
    return audio


@cache
def usb_stream():
    """3 s of a mix, four raw channels and a silent one. Copy it to change it."""
    raw = one_burst()
    return np.column_stack([raw.mean(axis=1), raw, np.zeros(len(raw))])


class Watched(NamedTuple):
    messages: list
    looks: list  # The health after each quarter of a second.

    def at(self, time_s):
        return self.looks[round(time_s * 4) - 1]

    def ever_left_out(self):
        return {each.channel for look in self.looks for each in look.microphones if not each.in_use}

    def faults(self):
        return {look.fault for look in self.looks} - {None}


def watch(array, audio, rate_hz=RATE_HZ):
    watched = Watched([], [])
    with Listener(array, sample_rate_hz=rate_hz) as listener:
        for start in range(0, len(audio), rate_hz // 4):
            watched.messages.extend(listener.process(audio[start : start + rate_hz // 4]))
            watched.looks.append(listener.health())
        watched.messages.extend(listener.flush())
    return watched


def unwell(health):
    return {each.channel: each.state for each in health.microphones if each.state != "ok"}


def noise(shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape)
