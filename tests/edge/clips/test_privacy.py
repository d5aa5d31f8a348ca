import numpy as np
import pytest

from edge.clips.privacy import SpeechRemover
from edge.clips.recorder import Clip
from tests.support.voice import voice

SECONDS = np.arange(64000) / 16000
BEEPS = np.sin(2 * np.pi * 3100 * SECONDS) * np.convolve(
    SECONDS % 1 < 0.5, np.ones(80) / 80, "same"
)
NOISE = np.random.default_rng(0).normal(0, 1e-3, len(SECONDS))
VOICE = voice(4)
remove_speech = SpeechRemover()


def gains(samples, *parts):
    """How much of each part is left."""
    left = remove_speech(Clip(samples, 16000, [])).samples * np.abs(samples).max()
    return [left.dot(part) / part.dot(part) for part in parts]


def test_a_clip_without_speech_is_left_alone():
    assert gains(BEEPS + NOISE, BEEPS + NOISE) == [pytest.approx(1)]


def test_speech_that_the_model_took_for_something_else_is_silenced():
    assert abs(gains(VOICE + NOISE, VOICE)[0]) < 0.1


@pytest.mark.parametrize("level", [0.1, 0.02])
def test_a_talker_under_an_alarm_goes_and_the_alarm_stays(level):
    alarm, talker = gains(BEEPS + VOICE * level + NOISE, BEEPS, VOICE * level)
    assert alarm > 0.8
    assert abs(talker) < 0.02


def test_what_only_the_model_heard_as_speech_goes_too():
    left = remove_speech(Clip(BEEPS + NOISE, 16000, [3.0])).samples
    assert left[np.abs(SECONDS - 1.75) < 0.1].std() == pytest.approx(NOISE.std(), rel=0.1)
    assert not left[np.abs(SECONDS - 2.75) < 0.1].any()


def test_a_result_does_not_depend_on_the_clip_before():
    first, _, again = (remove_speech(Clip(e, 16000, [])) for e in (VOICE, BEEPS, VOICE))
    assert np.array_equal(first.samples, again.samples)


def test_another_rate_comes_out_at_the_detectors():
    clip = remove_speech(Clip(BEEPS.repeat(2), 32000, []))
    assert (clip.rate_hz, len(clip.samples)) == (16000, pytest.approx(64000, abs=100))
