import threading
import time

import numpy as np
import pytest

from edge import Listener
from edge.classify.fusion import Fusion
from edge.demo import sounds
from tests.support.events import MILD, SQUARE, array_of, ends, hear, one_burst, without_identity
from tests.support.wide import wide_bundle, wide_model
from tools.scenes import Source, render


@pytest.fixture(scope="module")
def cats(tmp_path_factory):
    """A bundle whose head calls everything a cat."""
    return wide_bundle(tmp_path_factory.mktemp("wide"), cat=8)


def in_blocks(listener, audio):
    return [
        m for start in range(0, len(audio), 1024) for m in listener.process(audio[start:][:1024])
    ]


def test_a_short_sound_is_one_event_with_the_taggers_name(cats):
    [event] = hear(SQUARE, one_burst(duration_s=4), model=cats)
    assert event["label"] == "cat"
    assert (event["onset"], event["offset"]) == pytest.approx((1, 1.6), abs=0.3)


def test_a_sound_that_the_stream_cuts_short_is_still_tagged(tmp_path):
    [event] = hear(SQUARE, one_burst()[:21_000], model=wide_bundle(tmp_path, sneeze=8))
    assert event["label"] == "sneeze"


def test_the_tagger_runs_about_twice_a_second_of_sound_and_never_in_quiet(cats):
    hiss = Source(sounds.hiss(np.random.default_rng(0), 4), 3, 60, 20)
    with Listener(array_of(SQUARE), cats) as listener:
        asked, infer = [], listener.backend.tagger.infer
        listener.backend.tagger.infer = lambda features: asked.append(0) or infer(features)
        audio = render(SQUARE, [hiss], 12, MILD)
        listener.process(audio[: 3 * 16000])
        assert not asked
        listener.process(audio[3 * 16000 :])
    assert 8 <= len(asked) <= 12


def test_a_siren_that_the_tagger_denies_is_never_named(cats):
    siren = Source(sounds.siren(np.random.default_rng(0)), 1, 60, 20)
    audio = render(SQUARE, [siren], 5, MILD)
    for model, named in ((None, True), (cats, False)):
        with Listener(array_of(SQUARE), model) as listener:
            messages = listener.process(audio) + listener.flush()
        assert any(each["label"] == "siren" for each in messages) == named


def test_an_alarm_needs_both_networks_but_a_class_of_the_taggers_own_does_not():
    description = wide_model().description
    tagger, fusion = description.tagger, Fusion(description)
    shot, sneeze = map(description.classes.index, ("gunshot", "sneeze"))

    def fused(tagged, streamed):
        tags = np.full(tagger.output_shape[1], tagged)
        peaks = np.full(len(tagger.streaming_classes) + 1, streamed)
        return fusion(tags, peaks, np.zeros(len(description.classes) + 1))

    threshold = description.thresholds["gunshot"]
    assert max(fused(0.9, 0)[shot], fused(0.001, 1)[shot]) < threshold < fused(0.999, 0.99)[shot]
    assert fused(0.9, 0)[sneeze] == pytest.approx(0.9)


def test_live_gives_a_files_messages_when_the_tagger_keeps_up(cats, monkeypatch):
    monkeypatch.setattr("edge.classify.tagging._PATIENCE_S", 60)
    found = []
    for live in (False, True):
        with Listener(array_of(SQUARE), cats, doze=live) as listener:
            messages = in_blocks(listener, one_burst(duration_s=4)) + listener.flush()
        found.append(without_identity(messages))
    assert found[0] == found[1]


def test_a_stuck_tagger_stalls_no_live_block_and_its_late_answer_is_used(cats):
    audio, release, asked = one_burst(duration_s=4), threading.Event(), []
    with Listener(array_of(SQUARE), cats, doze=True) as listener:
        infer = listener.backend.tagger.infer

        def stuck(features):
            asked.append(0)
            assert release.wait(60)
            return infer(features)

        listener.backend.tagger.infer = stuck
        messages = in_blocks(listener, audio[: 32 * 1024])
        assert {each["label"] for each in messages} == {"unknown"}
        assert len(asked) <= 1
        release.set()
        for start in range(32 * 1024, len(audio), 1024):
            time.sleep(0.02)
            messages += listener.process(audio[start:][:1024])
        assert [each["label"] for each in ends(messages + listener.flush())] == ["cat"]


@pytest.mark.parametrize("name", ["Walk, footsteps", "walk_footsteps", "walk", "BICYCLE BELL"])
def test_classes_turns_on_a_label_of_the_backbone_as_it_is_spelt(tmp_path, name):
    description = wide_model().description.with_labels([name, "footsteps", "bicycle"])
    assert description.classes[-2:] == ("water", name)
    label = description.tagger.labels[
        description.tagger.output_of(name) - len(description.classes) + 1
    ]
    assert label == ("Bicycle bell" if "BELL" in name else "Walk, footsteps")


def test_a_label_that_is_turned_on_names_events(tmp_path):
    options = {"classes": ["bicycle_bell"], "thresholds": {"bicycle_bell": 0.01}}
    [event] = hear(SQUARE, one_burst(), model=wide_bundle(tmp_path), **options)
    assert event["label"] == "bicycle_bell"
