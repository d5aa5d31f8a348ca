"""One start, updates, one end; no gap in seq; t never goes back. Whatever the stream does."""

import json
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from edge import Listener
from firmware_config.geometry import SPEED_OF_SOUND_M_S, unit_vector
from tests.support.events import SQUARE, TETRA, array_of, assert_well_formed, without_identity
from tests.support.models import untrained

SCENE_S = 4
SHAPES = {"solid": TETRA, "flat": SQUARE, "line": SQUARE[1::2], "one microphone": SQUARE[:1]}


def random_scene(rng, positions, rate_hz):
    """Plane waves of noise or tones, from clicks to seconds, and a microphone's faults."""
    length = SCENE_S * rate_hz
    audio = rng.normal(0, rng.choice([0, 1e-4, 3e-3]), (length, len(positions)))
    for _ in range(rng.integers(2, 8)):
        dry = rng.normal(size=rate_hz // 32 * 2 ** rng.integers(7))
        if rng.random() < 0.3:
            dry = np.sin(np.arange(len(dry)) * rng.uniform(1000, 20000) / rate_hz)
        towards = unit_vector(rng.uniform(-180, 180), rng.uniform(-60, 60))
        turns = np.outer(np.fft.rfftfreq(len(dry), 1 / rate_hz), positions @ towards)
        spectrum = np.fft.rfft(dry)[:, None] * np.exp(2j * np.pi * turns / SPEED_OF_SOUND_M_S)
        place = audio[max(0, rng.integers(-length // 8, length)) :][: len(dry)]
        place += np.fft.irfft(spectrum, len(dry), 0)[: len(place)] * 10 ** rng.uniform(-2, -0.3)
    for _ in range(rng.integers(3)):
        start, stop = np.sort(rng.integers(length, size=2))
        channels = rng.choice([slice(0, 1), slice(None)])
        audio[start:stop, channels] *= rng.choice([0, np.nan, 30])
    return audio.clip(-1, 1)


def random_breaks(rng, length):
    """By sample: how many samples are lost there, or None for a flush."""
    places = rng.integers(length, size=rng.integers(5)).tolist()
    return {place: rng.choice([None, 0, 1, 700, 10**9]) for place in places}


def messages_of(listener, audio, breaks, cuts=()):
    listener.reset()
    messages, read, lost = [], 0, 0
    for stop in sorted({*breaks, *cuts, len(audio)}):
        messages += listener.process(audio[read:stop])
        read = stop
        if stop in breaks:
            lost += breaks[stop] or 0
            messages += listener.flush() if breaks[stop] is None else listener.skip(breaks[stop])
            assert_well_formed(messages)  # Nothing stays open across a break.
        assert not messages or messages[-1]["t"] <= (read + lost) / listener.sample_rate_hz + 0.004
    messages += listener.flush()
    assert not listener.flush()
    return messages


@settings(max_examples=16)
@given(st.integers(0, 2**32), st.sampled_from([*SHAPES]), st.sampled_from([16000, 22050]))
def test_messages_keep_their_order_through_gaps_flushes_and_faults(seed, shape, rate_hz):
    rng = np.random.default_rng(seed)
    audio = random_scene(rng, SHAPES[shape], rate_hz)
    breaks = random_breaks(rng, len(audio))
    with Listener(array_of(SHAPES[shape]), sample_rate_hz=rate_hz) as listener:
        messages = messages_of(listener, audio, breaks)
        in_pieces = messages_of(listener, audio, breaks, rng.integers(len(audio), size=30).tolist())
    assert_well_formed(messages)
    assert without_identity(in_pieces) == without_identity(messages)
    for message in json.loads(json.dumps(messages, allow_nan=False)):
        assert message["azimuth"] is None or -180 <= message["azimuth"] < 180
        assert abs(message["elevation"] or 0) <= 90
        assert 0 <= message["confidence"] <= 1


class Babbler:
    """A fixed-array network whose activities and directions jump about."""

    name, precision, tagger = "babbler", "fp32", None

    def __init__(self, description, rng):
        self._shape, self._rng = description.output_shape, rng

    def infer(self, window, slot=0):
        output = self._rng.normal(size=self._shape).astype(np.float32)
        output[..., 0] = self._rng.random(self._shape[:-1]) ** self._rng.choice([0.3, 1, 30])
        return output

    def close(self):
        pass


@settings(max_examples=6)
@given(st.integers(0, 2**32), st.sampled_from(["tdcam", "ssl-rc"]))
def test_an_array_bound_models_messages_keep_their_order(seed, model):
    rng, description = np.random.default_rng(seed), untrained(model)
    bundle, network = SimpleNamespace(manifest=description), Babbler(description, rng)
    with (
        patch("edge.pipeline.listener.load_bundle", return_value=bundle),
        patch("edge.pipeline.listener.open_backend", return_value=network),
        Listener("tau-mic") as listener,
    ):
        audio = random_scene(rng, TETRA, 16000)
        assert_well_formed(messages_of(listener, audio, random_breaks(rng, len(audio))))


def test_the_scenes_hold_events_that_overlap_and_change():
    with Listener(array_of(TETRA)) as listener:
        scenes = (random_scene(np.random.default_rng(seed), TETRA, 16000) for seed in range(4))
        phases = " ".join(m["phase"] for each in scenes for m in messages_of(listener, each, {}))
    assert "update" in phases
    assert "start start" in phases.replace("update ", "")
