"""A listener that dozes hears the same at the same moments, for less work."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import resample_poly

from edge import Listener
from edge.frontend.energy_gate import EnergyGate
from tests.support.events import MILD, SQUARE, array_of, noise_burst, without_identity
from tools.scenes import Source, render

TONE = np.sin(np.arange(8000) * 0.6)
SOURCES = [
    Source(noise_burst(), 3.03, 60),
    Source(TONE, 4.5, -100, gain_db=-20),  # While the first is held.
    Source(noise_burst(0.3, seed=1), 9.2, 170, gain_db=-12),
]
SCENE = render(SQUARE, SOURCES, 13, MILD)


def timeline(audio, size, doze, rate_hz=16000):
    """Each message with the call that gave it, and the share of calls that left blocks waiting."""
    heard, dozing, buffer = [], [], np.empty((size, 4), audio.dtype)
    with Listener(array_of(SQUARE), sample_rate_hz=rate_hz, doze=doze) as listener:
        for call, start in enumerate(range(0, len(audio) - size, size)):
            buffer[:] = audio[start : start + size]
            heard += [each | {"call": call} for each in listener.process(buffer)]
            dozing.append(listener.is_dozing)
        return without_identity(heard + listener.flush()), np.mean(dozing)


@pytest.mark.parametrize(
    ("rate_hz", "size", "offset"), [(16000, 1024, 0), (16000, 300, 0.4), (44100, 2822, 0)]
)
def test_no_message_changes_or_comes_later(rate_hz, size, offset):
    audio = resample_poly(SCENE, rate_hz, 16000) + offset
    (awake, never), (dozing, share) = (timeline(audio, size, doze, rate_hz) for doze in (0, 1))
    assert [each["phase"] for each in awake].count("end") == len(SOURCES)
    assert dozing == awake
    assert never == 0
    assert share > 0.4


@pytest.mark.parametrize("place", [20, 1400, 2780])
def test_the_energy_gate_sees_a_click_anywhere_in_a_block_of_any_length(place):
    gate, blocks = (
        EnergyGate(44100, 8000),
        np.random.default_rng(0).normal(0, 1e-3, (40, 2822, 4)),
    )
    gate.watch(range(4))
    for block in blocks[:-1]:
        gate.opens(block)
        gate.learn(was_quiet=True)
    assert not gate.opens(blocks[-1])
    blocks[-1, place] = 0.3
    assert gate.opens(blocks[-1])


@given(
    gain_db=st.integers(-36, -20),
    onset_s=st.floats(10, 12),
    seed=st.integers(0, 99),
    rate_and_period=st.sampled_from([(16000, 1024), (16000, 400), (48000, 3072)]),
)
def test_a_card_and_a_file_give_the_same_events_for_a_faint_sound_after_a_calm(
    gain_db, onset_s, seed, rate_and_period
):
    rate_hz, period = rate_and_period
    faint = Source(noise_burst(seed=seed), onset_s, 60, gain_db=gain_db)
    audio = resample_poly(render(SQUARE, [faint], 14.4, MILD, seed), rate_hz, 16000)
    card, share = timeline(np.pad(audio, ((0, 1), (0, 0))), period, True, rate_hz)
    with Listener(array_of(SQUARE), sample_rate_hz=rate_hz) as listener:
        file = without_identity(listener.process(audio) + listener.flush())
    assert [each | {"call": 0} for each in card] == [each | {"call": 0} for each in file]
    assert share > 0.4


def test_what_waits_is_analysed_when_the_stream_ends(monkeypatch):
    monkeypatch.setattr("edge.frontend.energy_gate.EnergyGate.opens", lambda *_: False)
    audio = SCENE[: 51 * 1024 + 1]
    (awake, _), (dozing, _) = (timeline(audio, 1024, doze) for doze in (False, True))
    assert awake
    assert [each | {"call": 0} for each in dozing] == [each | {"call": 0} for each in awake]


def test_a_microphone_that_dies_in_a_quiet_room_is_known_within_a_second():
    quiet = SCENE[: 46 * 1024].copy()
    quiet[32 * 1024 :, 2] = 0
    with Listener(array_of(SQUARE), doze=True) as listener:
        for block in np.split(quiet, 46):
            listener.process(block)
        assert listener.health().microphones[2].state == "dead"


def test_small_blocks_may_change_their_type():
    whole = (SCENE[:80000] * 2**15).astype(np.int16)
    forms = (lambda x: x, lambda x: x / 2**15, lambda x: x.astype(np.int32) << 16)
    with Listener(array_of(SQUARE)) as listener:
        expected = listener.process(whole)
        listener.reset()
        pieces = [forms[n % 3](piece) for n, piece in enumerate(np.split(whole, 400))]
        found = [each for piece in pieces for each in listener.process(piece)]
    assert expected
    assert without_identity(found) == without_identity(expected)


@pytest.mark.parametrize("channels", [[2, 1, 3], [0, 2, 5]])
def test_the_energy_gate_hears_only_the_channels_that_it_watches(channels):
    gate, blocks = EnergyGate(16000, 8000), np.random.default_rng(0).normal(0, 1e-3, (41, 1024, 6))
    gate.watch(channels)
    for block in blocks[:-1]:
        gate.opens(block)
        gate.learn(was_quiet=True)
    clicks = np.zeros((6, 1024, 6))
    clicks[:, 500] = np.eye(6)
    assert [n for n in range(6) if gate.opens(blocks[-1] + clicks[n])] == sorted(channels)
