"""Thresholds, classes and sectors from a settings file, on the demo's scene."""

import pytest

from edge.demo.scene import SCENE_S
from edge.service.feed import feed
from edge.service.service import Service
from firmware_config.errors import EdgeError
from firmware_config.settings import load_settings
from tests.support.events import ends


@pytest.fixture
def published(tmp_path):
    def hear(text):
        (tmp_path / "device.toml").write_text(text)
        messages = []
        with (
            Service(load_settings(tmp_path / "device.toml")) as service,
            service.open(demo_s=SCENE_S) as pipeline,
        ):
            feed(*pipeline, messages.append, None)
        return ends(messages)

    return hear


def test_only_the_listed_classes_are_published(published):
    assert [each["label"] for each in published('classes = ["siren"]')] == ["siren"]


def test_sectors_run_counter_clockwise_and_may_cross_the_back(published):
    events = published("ignore_sectors_deg = [[150, -100], [30, 50]]")
    assert [each["azimuth"] for each in events] == pytest.approx([-45, 95], abs=3)


def test_a_threshold_changes_its_own_class_alone(published):
    labels = {each["label"] for each in published("[thresholds]\nphone = 1")}
    assert "siren" in labels
    assert "phone" not in labels


@pytest.mark.parametrize("text", ['classes = ["Dog"]', "thresholds = {Dog = 0.5}"])
def test_a_class_that_the_model_lacks_is_refused(published, text):
    with pytest.raises(EdgeError, match=r"no class 'Dog'; use .*dog"):
        published(text)


def test_faint_and_short_events_can_be_left_out_and_the_rest_keep_their_onsets(published):
    every = published("")
    level_db = sorted(each["level_db"] for each in every)[1] + 0.1
    for text, passes in {
        f"min_level_db = {level_db}": lambda event: event["level_db"] >= level_db,
        "min_duration_s = 2.5": lambda event: event["offset"] - event["onset"] >= 2.5,
    }.items():
        onsets = [each["onset"] for each in every if passes(each)]
        assert 0 < len(onsets) < len(every)
        assert [each["onset"] for each in published(text)] == onsets
