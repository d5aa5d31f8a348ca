"""The sliding window and the sources that come of it, with a network whose answers are known."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge.fixed_array.detector import FixedArrayDetector
from edge.fixed_array.window import SlidingWindow
from edge.frontend.stream import SpectrumStream
from firmware_config.array_file import load_array
from firmware_config.errors import EdgeError
from firmware_config.geometry import Geometry, angle_deg, unit_vector
from tests.support.models import untrained

ARRAY = load_array("tau-mic")


@given(st.integers(1, 400), st.lists(st.integers(0, 400), max_size=6).map(sorted))
def test_every_step_is_reported_once_and_in_order(frames, cuts):
    def infer(window):
        assert window.shape == (1, 1, 64, 1)
        return window[:, 0, ::16, None]

    window = SlidingWindow(untrained("tdcam").fixed_array, infer)
    pieces = np.split(np.arange(frames, dtype=float)[None, :, None], cuts, axis=1)
    steps = [out for piece in pieces if piece.size for _, out in window.push(piece)]
    assert np.concatenate([*steps, *window.finish()]).ravel().tolist() == [*range(0, frames, 16)]


class Pointer:
    """Always points one way. Its first track is active where the log-mel is loud, or always."""

    def __init__(self, description, direction):
        self.description, self.direction, self.calls = description, direction, 0

    def infer(self, window):
        self.calls += 1
        output = np.zeros(self.description.output_shape, np.float32)
        loudness = window[0, 0].mean(axis=1).reshape(output.shape[1], -1).mean(axis=1)
        active = loudness > -45 if self.description.classes else 1
        output[0, :, 0] = np.outer(active, [1, *self.direction])
        return output


def listen(model, bursts_s, seconds=8):
    description, direction = untrained(model), unit_vector(60.0, 20.0)
    settings, network = description.front_end, Pointer(description, direction)
    rate_hz = settings.sample_rate_hz
    audio = np.random.default_rng(0).normal(0, 1e-4, (seconds * rate_hz, 4))
    for start_s, stop_s in bursts_s:
        audio[int(start_s * rate_hz) : int(stop_s * rate_hz)] *= 1000
    stream = SpectrumStream(settings, ARRAY, rate_hz, 4)
    detector = FixedArrayDetector(
        description, network, Geometry(ARRAY), rate_hz, lambda frame: frame * settings.hop_s
    )
    decisions = [each for _, each in detector.process(stream.process(audio))]
    sources = {d.key: d for each in [*decisions, *detector.drain()] for d in each}
    assert all(angle_deg(each.direction, direction) < 0.1 for each in sources.values())
    return [(d.label, d.onset_s, d.last_heard_s) for d in sources.values()], network.calls


@pytest.mark.parametrize(("model", "label"), [("tdcam", "a"), ("ssl-rc", "unknown")])
def test_sources_have_their_true_times_and_a_short_pause_does_not_split_one(model, label):
    found, _ = listen(model, [(1.5, 2.2), (2.4, 3.0), (7.5, 8)])
    assert [each[0] for each in found] == [label, label]
    assert np.abs(np.array([each[1:] for each in found]) - [[1.5, 3], [7.5, 8]]).max() < 0.17


@pytest.mark.parametrize("model", ["tdcam", "ssl-rc"])
def test_the_network_rests_in_a_quiet_room(model):
    found, calls = listen(model, [])
    assert not found
    assert calls <= 2


def test_only_the_models_own_geometry_is_taken():
    bound = untrained("tdcam").fixed_array
    measured = np.add(ARRAY.positions_m, np.random.default_rng(0).normal(0, 3e-4, (4, 3)))
    bound.check_array(ARRAY.model_copy(update={"positions_m": measured, "channels": (3, 2, 1, 0)}))
    swapped = ARRAY.model_copy(update={"positions_m": ARRAY.positions_m[::-1]})
    for other in (swapped, *map(load_array, ("respeaker-usb", "ambix", "uma-8"))):
        with pytest.raises(EdgeError, match=r"trained for array 'tau-mic'.*edge-synth"):
            bound.check_array(other)
