"""A listener that dozes hears the same at the same moments, for less work."""

import numpy as np
import pytest
from scipy.signal import resample_poly

from edge import Listener
from edge.frontend.energy_gate import EnergyGate
from edge.frontend.stft import Stft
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
def test_the_lookout_sees_a_click_anywhere_in_a_block_of_any_length(place):
    lookout, blocks = (
        EnergyGate(44100, 8000),
        np.random.default_rng(0).normal(0, 1e-3, (40, 2822, 4)),
    )
    lookout.watch(range(4))
    for block in blocks[:-1]:
        lookout.stirs(block)
        lookout.learn(was_quiet=True, was_empty=True)
    assert not lookout.stirs(blocks[-1])
    blocks[-1, place] = 0.3
    assert lookout.stirs(blocks[-1])


@pytest.mark.parametrize(("rate_hz", "size"), [(16000, 1024), (44100, 1000)])
def test_a_sound_after_a_long_calm_has_its_time_and_direction(rate_hz, size, monkeypatch):
    passed_over, pass_over = [], Stft.pass_over

    def counted(stft, samples):
        passed_over.append(pass_over(stft, samples))
        return passed_over[-1]

    monkeypatch.setattr(Stft, "pass_over", counted)
    scene = render(SQUARE, [Source(noise_burst(), 15.03, 60, gain_db=-10)], 17.5, MILD)
    hum = 0.1 * np.sin(np.arange(len(scene)) * 0.04)[:, None]  # A splice in it would click.
    audio = resample_poly(scene + hum, rate_hz, 16000)
    awake, dozing = (
        [each for each in timeline(audio, size, doze, rate_hz)[0] if each["phase"] != "update"]
        for doze in (False, True)
    )
    assert sum(passed_over) * 0.016 > 2
    assert [each["phase"] for each in dozing] == ["start", "end"]
    for key in ("call", "t", "onset"):
        assert dozing[0][key] == awake[0][key]
    assert dozing[1]["azimuth"] == pytest.approx(awake[1]["azimuth"], abs=0.5)


def test_what_waits_is_analysed_when_the_stream_ends(monkeypatch):
    monkeypatch.setattr("edge.frontend.energy_gate.EnergyGate.stirs", lambda *_: False)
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
