import json
from datetime import datetime

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import resample_poly
from threadpoolctl import threadpool_info, threadpool_limits

from edge import EdgeError, Listener
from edge.demo.report import error_deg, pair_up
from edge.demo.scene import DEMO_ARRAY, render_scene
from firmware_config.array_file import load_array
from tests.support.events import SQUARE, array_of, ends, hear, one_burst, without_identity

SCENE = render_scene(load_array(DEMO_ARRAY))


def listen(pieces, array=DEMO_ARRAY, **options):
    with Listener(array, **options) as listener:
        return [each for piece in pieces for each in listener.process(piece)] + listener.flush()


@pytest.mark.parametrize("precision", ["fp32", "fp16", "int8"])
def test_the_demo_scene_is_named_and_located(precision):
    for truth, event in pair_up(listen([SCENE], precision=precision)):
        assert event["label"] == truth.label
        assert error_deg(truth, event) < 3


def test_a_message_has_the_documented_fields_as_plain_json():
    message = listen([SCENE], name="gate")[0]
    fields = "schema device id seq phase label confidence azimuth elevation ambiguity level_db"
    fields += " onset offset t time ended_by bearing bearing_sd clip"
    assert list(message) == fields.split()
    assert (message["schema"], message["device"]) == (1, "gate")
    assert json.loads(json.dumps(message, allow_nan=False)) == message


@given(
    st.lists(st.integers(0, len(SCENE)), max_size=40).map(sorted), st.sampled_from([16000, 44100])
)
def test_cuts_do_not_change_the_messages(cuts, rate_hz):
    whole = listen([SCENE], sample_rate_hz=rate_hz)
    assert ends(whole)
    pieces = listen(np.split(SCENE, cuts), sample_rate_hz=rate_hz)
    assert without_identity(pieces) == without_identity(whole)


@pytest.mark.parametrize("rate_hz", [16000, 48000])
def test_t_is_the_last_sample_that_the_decision_needed(rate_hz):
    audio = resample_poly(one_burst(), rate_hz // 16000, 1)
    with Listener(array_of(SQUARE), sample_rate_hz=rate_hz) as listener:
        for read, piece in enumerate(np.split(audio, 3000), start=1):
            if messages := listener.process(piece):
                assert 0 <= messages[0]["t"] - read / 1000 <= 0.003
                return
    pytest.fail("nothing was heard")


def test_the_callers_blas_threads_are_given_back():
    with threadpool_limits(2, "blas"):
        listen([SCENE[:5000]])
        assert {
            each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"
        } == {2}


def test_reset_starts_a_new_stream_with_new_ids():
    with Listener(DEMO_ARRAY) as listener:
        first = listener.process(SCENE[:170000])
        listener.reset()
        second = listener.process(SCENE[:170000])
    assert without_identity(first) == without_identity(second)
    assert not {each["id"] for each in first} & {each["id"] for each in second}


def test_times_stay_true_across_a_gap():
    audio = one_burst()
    with Listener(array_of(SQUARE)) as listener:
        messages = listener.process(audio[:20000], end_utc_s=1001.25) + listener.skip(140000)
        messages += listener.process(audio, end_utc_s=1013) + listener.flush()
    before, after = ends(messages)
    assert (before["t"], after["onset"]) == pytest.approx((1.25, 11), abs=0.07)
    utc_s = datetime.fromisoformat(after["time"].replace("Z", "+00:00")).timestamp()
    assert utc_s == pytest.approx(1000 + after["onset"], abs=0.002)


@pytest.mark.parametrize("rate_hz", [8000, 22050, 44100, 48000, 96000])
def test_any_usual_rate(rate_hz):
    [event] = hear(SQUARE, resample_poly(one_burst(), rate_hz, 16000), sample_rate_hz=rate_hz)
    assert (event["azimuth"], event["elevation"]) == pytest.approx(
        (60, 20), abs=10 if rate_hz == 8000 else 5
    )
    assert event["onset"] == pytest.approx(1, abs=0.07)


def test_gain_changes_only_the_level():
    loud, quiet = ends(listen([SCENE])), ends(listen([SCENE / 1000]))
    assert [each["label"] for each in loud] == [each["label"] for each in quiet]
    assert quiet[0]["level_db"] == pytest.approx(loud[0]["level_db"] - 60, abs=0.2)


def test_one_wild_float_does_not_end_a_stream():
    audio = one_burst()
    audio[100] = 900
    assert len(ends(listen([audio], array_of(SQUARE)))) == 1


def test_the_channel_map_and_gains_are_applied():
    audio = one_burst()
    stream = np.random.default_rng(0).uniform(-1, 1, (len(audio), 6))
    stream[:, [4, 0, 5, 2]] = audio * [1, -1, 0.5, 1]
    array = array_of(SQUARE, channels=[4, 0, 5, 2], gains=[1, -1, 2, 1])
    assert without_identity(ends(listen([stream], array))) == without_identity(hear(SQUARE, audio))


@pytest.mark.parametrize(
    ("samples", "cause"),
    [
        (np.zeros((4, 1000)), "has 1000 channels.*transpose"),
        (np.full((1000, 4), 900.0), "reach 900, where full scale is 1"),
        (np.zeros(1000), "has 1 channel,"),
        (np.zeros((1000, 4), np.int64), "int64"),
        (np.zeros((2, 1000, 4)), "shape"),
    ],
)
def test_wrong_samples_are_refused(samples, cause):
    with pytest.raises(EdgeError, match=cause):
        listen([samples])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"sample_rate_hz": 44101}, "44101 Hz"),
        ({"sample_rate_hz": 0}, "0 Hz"),
        ({"backend": "cuda"}, "not one of"),
        ({"clips": "folder"}, "ClipFolder"),
    ],
)
def test_wrong_options_are_refused(options, cause):
    with pytest.raises(EdgeError, match=cause):
        listen([], **options)


@pytest.mark.parametrize("peak", [1e-3, 1e-4])
def test_a_quiet_sound_is_heard_on_a_large_offset(peak):
    [event] = hear(SQUARE, one_burst() * 2 * peak + [0.9, -0.3, 0.1, 0])
    assert (event["azimuth"], event["elevation"]) == pytest.approx((60, 20), abs=5)


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_samples_that_are_not_numbers_make_no_event(value, caplog):
    audio = one_burst() + 0.3
    audio[5000::9001] = audio[7000:7500, 2] = value
    [event] = hear(SQUARE, audio)
    assert event["azimuth"] == pytest.approx(60, abs=3)
    assert caplog.text.count("NaN") == 1
