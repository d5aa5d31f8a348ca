"""The state machine alone, on a scripted track. A block is 64 ms."""

import numpy as np
import pytest

from edge.events.segmenter import Segmenter
from edge.events.writer import EventWriter
from edge.inference.manifest import ModelDescription
from firmware_config.geometry import Geometry, unit_vector
from tests.support.events import TETRA, array_of, ends

CLASSES = ("speech", "dog", "gunshot")
DESCRIPTION = ModelDescription(
    model="causal", classes=CLASSES, thresholds=dict.fromkeys(CLASSES, 0.5), multi_label=True
)
BLOCK_S = 0.064


class ScriptedTrack:
    onset_frame = offset_frame = silent_blocks = 0
    is_located, direction_sd_deg, loudest_power = True, 2.0, 1.0
    reported = unit_vector(30, 0)


def play(*script, wanted=None, turn_deg_s=0):
    """Each part is (seconds, the track's power, the activities). Then the track is dropped."""
    segmenter, track, messages, frame = (
        Segmenter(DESCRIPTION, lambda frames: frames * BLOCK_S / 4),
        ScriptedTrack(),
        [],
        0,
    )
    writer = EventWriter("test", Geometry(array_of(TETRA)), wanted)
    for seconds, power, given in [*script, (1, 0, {})]:
        activity = np.array([given.get(name, 0.0) for name in (*CLASSES, "other")])
        for _ in range(round(seconds / BLOCK_S)):
            frame += 4
            track.power, track.silent_blocks = power, 0 if power else track.silent_blocks + 1
            track.offset_frame = frame if power else track.offset_frame
            track.reported = unit_vector(30 + turn_deg_s * frame * BLOCK_S / 4, 0)
            detections = segmenter.update({track: activity}, frame)
            messages += writer.update(detections, frame * BLOCK_S / 4, 0)
    return messages + writer.update(segmenter.update({}, frame), frame * BLOCK_S / 4, 0)


def spans(messages):
    return [
        (each["label"], pytest.approx((each["onset"], each["offset"]), abs=0.15))
        for each in ends(messages)
    ]


TALK, OTHER = {"speech": 0.9}, {"other": 0.9}
SHOT_BEHIND_TALK = [(5, 1, TALK), (0.3, 1000, TALK), (0.5, 50, {"gunshot": 0.9}), (5, 1, TALK)]


def test_a_sound_is_told_at_once_and_named_under_the_same_id():
    start, update, end = play((0.3, 1, {}), (1, 1, {"dog": 0.9}))
    assert (start["label"], start["t"], update["label"]) == ("unknown", BLOCK_S, "dog")
    assert (end["id"], end["onset"], end["ended_by"]) == (start["id"], 0, "silence")


def test_a_new_kind_of_sound_has_its_own_onset_and_level_and_the_old_one_goes_on():
    messages = play(*SHOT_BEHIND_TALK)
    assert spans(messages) == [("speech", (0, 10.8)), ("gunshot", (5, 5.8))]
    talk, shot = ends(messages)
    assert shot["level_db"] - talk["level_db"] == pytest.approx(30, abs=0.2)


def test_a_much_louder_sound_does_not_take_over_a_young_unnamed_one():
    messages = play((1.5, 1, OTHER), (0.3, 1000, OTHER), (0.4, 9, {"gunshot": 0.9}))
    assert spans(messages) == [("unknown", (0, 1.8)), ("gunshot", (1.5, 2.2))]


def test_a_sound_that_swells_before_it_is_recognised_is_one_event():
    messages = play((1, 1, {"other": 0.5}), (0.3, 20, {"other": 0.5}), (1, 20, {"dog": 0.9}))
    assert spans(messages) == [("dog", (0, 2.3))]


def test_a_weak_guess_at_the_end_of_a_named_sound_is_no_further_event():
    assert spans(play((4, 1, TALK), (0.5, 2, {"dog": 0.55}))) == [("speech", (0, 4))]


def test_a_second_bark_can_name_the_first():
    messages = play((0.3, 1, {}), (0.6, 0, {}), (0.2, 1, {}), (0.3, 1, {"dog": 0.9}))
    assert spans(messages) == [("dog", (0, 1.4))]


def test_a_name_ends_with_its_sound_though_another_goes_on_from_there():
    [talk, fan] = ends(play((4, 10, TALK), (6, 1, OTHER)))
    assert (talk["label"], talk["offset"]) == ("speech", pytest.approx(4, abs=0.1))
    assert (fan["label"], fan["offset"]) == ("unknown", pytest.approx(10, abs=0.1))
    assert fan["onset"] == pytest.approx(4, abs=1)


@pytest.mark.parametrize(("first", "labels"), [("speech", ["dog"]), ("gunshot", ["gunshot"])])
def test_a_first_guess_is_corrected_unless_it_was_an_alarm(first, labels):
    messages = play((0.3, 1, {first: 0.7}), (1, 1, {"dog": 0.9}))
    assert sorted(each["label"] for each in ends(messages)) == labels


def test_a_sure_name_is_not_withdrawn_for_a_sound_that_follows_at_the_same_level():
    messages = play((1.5, 1, TALK), (0.3, 0, TALK), (0.3, 2, TALK), (1, 2, {"dog": 0.9}))
    assert [each["label"] for each in ends(messages)] == ["speech", "dog"]


def test_a_steady_unnamed_sound_becomes_background_and_still_lets_an_alarm_through():
    hum, shot = ends(play((130, 1, OTHER), (0.5, 99, {"gunshot": 0.9}), (5, 1, OTHER)))
    assert (hum["ended_by"], hum["offset"]) == ("background", pytest.approx(120, abs=0.1))
    assert (shot["label"], shot["onset"]) == ("gunshot", pytest.approx(130, abs=0.1))


@pytest.mark.parametrize(("activity", "turn_deg_s"), [(TALK, 0), (OTHER, 1)])
def test_a_named_or_a_moving_sound_does_not(activity, turn_deg_s):
    [event] = ends(play((130, 1, activity), turn_deg_s=turn_deg_s))
    assert (event["ended_by"], event["offset"]) == ("silence", pytest.approx(130, abs=0.1))


def test_a_name_that_was_not_asked_for_is_never_told():
    script = (0.3, 1, {"dog": 0.7}), (1, 1, TALK)
    messages = play(*script, wanted=lambda detection: detection.label == "dog")
    assert [(each["phase"], each["label"]) for each in messages] == [
        ("start", "dog"),
        ("end", "dog"),
    ]
