"""The hub's reasoning, on made-up messages and a made-up clock."""

import json
import math
import random

import numpy as np
import pytest

from edge.hub import store as store_module
from edge.hub.geodesy import LocalFrame
from edge.hub.hub import WAIT_S, Hub, News
from edge.hub.position import utc_seconds
from edge.hub.store import Store, open_store
from edge.hub.view_state import SiteState
from firmware_config.errors import EdgeError
from tests.support.site import NOON_S, PLACES_M, bearing_deg, error_m, event, sound, status

SHOT = (70.0, 50.0)
SQUARE_M = {"a": (0, 0), "b": (200, 0), "c": (200, 200), "d": (0, 200)}


class Site:
    def __init__(self, places_m=PLACES_M, **statuses):
        self.store, self.now_s, self.positions = Store(), 0.0, []
        self.hub = Hub(self.store, 0)
        for name, place_m in places_m.items():
            self.tell(name, "status", status(place_m, **statuses.get(name, {})))

    def tell(self, device, leaf, fields):
        self.hub.receive(f"edge/{device}/{leaf}", json.dumps(fields).encode(), self.now_s)

    def wait(self, until_s):
        while self.now_s < until_s:
            self.now_s = min(self.now_s + 0.1, until_s)
            self.positions += [each.message for each in self.hub.step(self.now_s).positions]

    def play(self, messages, late=False):
        """Each at its own time, or if `late` all at once. Returns each position's last word."""
        for message in sorted(messages, key=lambda each: each["t"]):
            self.wait(0 if late else message["t"])
            self.tell(message["device"], "events", message)
        self.wait(self.now_s + 5)
        return list({each["id"]: each for each in self.positions}.values())


def test_a_frame_agrees_with_the_known_lengths_of_degrees_across_the_date_line():
    east_m, north_m = LocalFrame(60, 179.999).to_metres(60.001, -179.999)
    assert (east_m, north_m) == pytest.approx((2 * 55.8, 111.412), abs=0.01)


def test_a_sound_is_placed_and_dated_where_and_when_it_was_made():
    site, messages = Site(), sound(SHOT, 3)
    [position] = site.play(messages)
    assert error_m(position, SHOT) < 0.2
    assert position["label"] == "gunshot"
    assert utc_seconds(position["time"]) == pytest.approx(NOON_S + 3, abs=0.01)
    assert set(position["events"]) == {each["id"] for each in messages}


def test_a_position_comes_within_a_second_and_again_when_it_is_named():
    site, messages = Site(), event("gate", SHOT) + event("barn", SHOT)
    for message in messages[::3]:
        site.tell(message["device"], "events", message)
    site.wait(WAIT_S + 0.1)
    assert WAIT_S < 0.9
    assert [each["label"] for each in site.positions] == ["unknown"]
    assert [each["label"] for each in site.play(messages)] == ["gunshot"]


@pytest.mark.parametrize(("sd_deg", "survey_deg"), [(2, 0), (0.3, 0), (0.3, 1.5)])
def test_the_radius_holds_the_source_even_if_headings_are_off(sd_deg, survey_deg):
    site, rng, held = Site(), np.random.default_rng(0), []
    off_deg = dict(zip(PLACES_M, np.array([1.2, 0.4, 1.2]) * survey_deg, strict=True))
    for number in range(200):
        site.positions.clear()
        source_m, messages = tuple(rng.dirichlet([1, 1, 1]) @ list(PLACES_M.values())), []
        for name in PLACES_M:
            error_deg, time_s = rng.normal(off_deg[name], sd_deg), 8 * number + rng.uniform(0, 0.06)
            messages += event(name, source_m, time_s, off_deg=error_deg, bearing_sd=sd_deg)
        held += [error_m(each, source_m) <= each["radius_m"] for each in site.play(messages)]
    assert len(held) >= 190
    assert 0.9 <= np.mean(held) <= (1 if survey_deg else 0.99)


def test_a_vague_bearing_counts_for_less():
    messages = event("gate", SHOT) + event("barn", SHOT)
    [position] = Site().play(messages + event("mast", SHOT, off_deg=8, bearing_sd=10))
    assert len(position["events"]) == 3
    assert error_m(position, SHOT) < 2


@pytest.mark.parametrize("off_deg", [15, 40, 180])
def test_an_outlier_is_dropped(off_deg):
    messages = [each for name in "abc" for each in event(name, SHOT, places_m=SQUARE_M)]
    outlier = event("d", SHOT, places_m=SQUARE_M, off_deg=off_deg)
    [position] = Site(SQUARE_M).play(messages + outlier)
    assert error_m(position, SHOT) < 0.2
    assert outlier[0]["id"] not in position["events"]


@pytest.mark.parametrize(
    "messages",
    [
        pytest.param(event("gate", (90, 3000)) + event("barn", (90, 3000)), id="nearly parallel"),
        pytest.param(event("gate", (90, 1)) + event("barn", (90, 1)), id="head on"),
        pytest.param(event("gate", SHOT) + event("barn", SHOT, off_deg=180), id="behind"),
        pytest.param(event("gate", SHOT) + event("barn", SHOT, 0.6), id="too late for the travel"),
        pytest.param(event("gate", SHOT)[:1] + event("barn", SHOT, 9)[:1], id="never ended"),
        pytest.param(event("gate", SHOT) + event("barn", SHOT, label="dog"), id="two classes"),
        pytest.param(sound(SHOT, bearing=None, bearing_sd=None), id="no bearings"),
        pytest.param(
            event("gate", SHOT) + event("barn", SHOT) + event("mast", SHOT, off_deg=14),
            id="one of three is off, and any could be",
        ),
    ],
)
def test_no_position_is_better_than_a_wrong_one(messages):
    assert not Site().play(messages)


def test_a_device_that_misnames_a_sound_is_outvoted():
    messages = event("gate", SHOT) + event("barn", SHOT) + event("mast", SHOT, label="dog")
    [position] = Site().play(messages)
    assert (position["label"], len(position["events"])) == ("gunshot", 3)


def test_two_kinds_of_sound_from_one_place_are_two_positions():
    positions = Site().play(sound(SHOT, label="speech", length_s=6) + sound(SHOT, 3))
    assert [(each["label"], len(each["events"])) for each in positions] == [
        ("speech", 3),
        ("gunshot", 3),
    ]


def test_two_sources_of_one_class_at_once_give_few_ghosts():
    site, rng, errors_m = Site(), np.random.default_rng(1), []
    for number in range(100):
        site.positions.clear()
        sources_m = [tuple(each) for each in rng.dirichlet([1] * 3, 2) @ list(PLACES_M.values())]
        messages = []
        for source_m in sources_m:
            for name in PLACES_M:
                time_s = 8 * number + rng.uniform(0, 0.06)
                messages += event(name, source_m, time_s, off_deg=rng.normal())
        site.play(messages)
        errors_m += [min(error_m(each, at_m) for at_m in sources_m) for each in site.positions]
    assert len(errors_m) > 160
    assert np.mean(np.greater(errors_m, 15)) <= 0.02


def test_a_device_that_blends_two_sounds_counts_for_less_and_is_not_blamed():
    site, rng, errors_m = Site(), np.random.default_rng(0), []
    for number in range(12):
        near_m = rng.uniform(60, 140), rng.uniform(15, 30)
        far_m, messages = (100 + (near_m[0] - 100) / 2, 100), []
        for name in ("gate", "barn"):
            messages += event(name, near_m, 8 * number) + event(name, far_m, 8 * number + 1)
        messages += event("mast", near_m, 8 * number, off_deg=4)
        site.positions.clear()
        errors_m += [error_m(e, near_m) for e in site.play(messages) if len(e["events"]) == 3]
    assert len(errors_m) >= 6
    assert max(errors_m) < 3
    assert not any(each.setup_faults for each in site.hub.fleet.devices.values())


@pytest.mark.parametrize("axis_deg", [None, 90, 0, 30])
def test_a_lines_mirror_bearing_is_resolved_by_the_other_devices(axis_deg):
    heading_deg = 200
    site = Site(gate={"heading_deg": heading_deg, "mirror_axis_deg": axis_deg})
    mirror_deg = 2 * (heading_deg - (90 if axis_deg is None else axis_deg)) - bearing_deg(
        (0, 0), SHOT
    )
    line = event("gate", SHOT, ambiguity="cone", bearing=mirror_deg % 360)
    [position] = site.play(line + event("barn", SHOT) + event("mast", SHOT))
    assert len(position["events"]) == 3
    assert error_m(position, SHOT) < 0.2


def test_a_backlog_keeps_its_mirror_bearing_when_the_device_restarts_without_its_card():
    site = Site(gate={"mirror_axis_deg": 0})
    site.tell("gate", "status", status(PLACES_M["gate"], state="no_audio", mirror_axis_deg=None))
    upright = event("gate", SHOT, bearing=360 - bearing_deg((0, 0), SHOT))
    [position] = site.play(upright + event("barn", SHOT), late=True)
    assert error_m(position, SHOT) < 0.2


def test_the_log_says_once_why_a_device_is_not_used(caplog):
    site = Site(barn={"heading_deg": None}, mast={"clock_synchronised": False})
    site.play(sound(SHOT))
    site.tell("barn", "status", status(PLACES_M["barn"], heading_deg=None, state="degraded"))
    site.play(sound(SHOT, 20))
    unused, unsynchronised = caplog.messages
    assert unused.startswith("barn: it is not used; set its")
    assert unsynchronised.startswith("mast: its clock is not synchronised")


def test_lines_that_share_a_mirror_image_give_nothing():
    both = event("gate", SHOT, ambiguity="cone") + event("barn", SHOT, ambiguity="cone")
    assert not Site().play(both)


def test_a_clock_that_is_not_synchronised_is_believed_only_where_three_rays_agree():
    unsure = {"barn": {"clock_synchronised": False}}
    assert not Site(**unsure).play(event("gate", SHOT) + event("barn", SHOT))
    assert len(Site(**unsure).play(sound(SHOT))[0]["events"]) == 3
    others = event("gate", SHOT, 60) + event("mast", SHOT, 60)
    [position] = Site(**unsure).play(others + event("barn", SHOT, 0))
    assert set(position["events"]) == {each["id"] for each in others}


def test_repeats_change_nothing():
    site, messages = Site(), sound(SHOT)
    site.play(messages)
    site.positions.clear()
    assert not site.play(messages, late=True)
    assert site.hub.counters.repeats == len(messages)


def test_a_backlog_an_hour_late_is_matched_with_its_own_time():
    site, other_m = Site(), (130, 80)
    assert not site.play(event("gate", SHOT))
    site.now_s = 3600
    site.play(event("gate", other_m, 3600))
    [position] = site.play(event("barn", SHOT), late=True)
    assert error_m(position, SHOT) < 0.2
    [better] = site.play(event("mast", SHOT), late=True)
    assert (better["id"], len(better["events"])) == (position["id"], 3)


@pytest.mark.parametrize("late", [False, True])
def test_a_moving_source_is_followed_under_one_id(late):
    site = Site()
    site.play(sound((20, 90), label="siren", length_s=10, velocity_m_s=(15, -4)), late)
    assert len({each["id"] for each in site.positions}) == 1
    assert len(site.positions) > 12
    for each in site.positions[1:]:
        since_s = utc_seconds(each["time"]) - NOON_S
        assert error_m(each, (20 + 15 * since_s, 90 - 4 * since_s)) < 3
    assert error_m(site.positions[-1], (170, 50)) < 3


def test_a_device_that_has_lost_a_moving_source_does_not_hold_it_back():
    site, moving = Site(), {"label": "siren", "velocity_m_s": (10, 0)}
    messages = event("gate", (50, 70), length_s=3, **moving)
    site.play(messages + event("barn", (50, 70), length_s=10, **moving))
    assert site.positions
    assert all(utc_seconds(each["time"]) < NOON_S + 5 for each in site.positions)


def test_a_long_sound_needs_no_common_onset_unless_a_device_has_gone():
    saw = {"label": "chainsaw", "length_s": 60}
    first, later = event("gate", SHOT, **saw)[:2], event("barn", SHOT, 20, **saw)[:2]
    [position] = Site().play(first + later)
    assert error_m(position, SHOT) < 0.2
    site = Site()
    site.play(first)
    site.hub.receive("edge/gate/availability", b"offline", site.now_s)
    assert not site.play(later)


def test_a_sound_that_many_devices_hear_is_one_position():
    grid_m = {f"{x},{y}": (150.0 * x, 150.0 * y) for x in range(6) for y in range(6)}
    [position] = Site(grid_m).play(sound((320, 410), places_m=grid_m))
    assert len(position["events"]) == 36


def test_events_may_come_before_the_status():
    site = Site({})
    assert not site.play(sound(SHOT))
    for name, place_m in PLACES_M.items():
        site.tell(name, "status", status(place_m))
    assert len(site.play([])) == 1


def test_a_malformed_message_is_counted_and_skipped():
    site, good = Site(), event("gate", SHOT)[0]
    changes = [{"bearing": "north"}, {"bearing": math.nan}, {"time": "2027-01-01"}, {"schema": 2}]
    changes += [{"seq": 2**70}, {"id": "\ud800"}, {"time": "0001-01-01T00:00:00Z"}, {"t": True}]
    payloads = [b"", b"\xff", b"[]", b"{}", b"[" * 9999]
    for payload in payloads + [json.dumps(good | each).encode() for each in changes]:
        site.hub.receive("edge/gate/events", payload, 0)
    site.tell("gate", "status", {"latitude": 91, "longitude": 0})
    assert site.hub.counters.malformed == len(payloads) + len(changes) + 1
    assert len(site.play(sound(SHOT))[0]["events"]) == 3


def test_headings_that_are_far_off_are_learnt_and_shown():
    site, rng, page = Site(), np.random.default_rng(0), SiteState("hub")
    for number in range(20):
        source_m = tuple(rng.dirichlet([3, 3, 3]) @ list(PLACES_M.values()))
        positions = site.play(sound(source_m, 8 * number, off_deg=4.5))
    assert len(positions) >= 15
    page.show(site.hub, News(set(PLACES_M)), ())
    assert all("headings" in each["faults"][0] for each in page.news_since(0)[1]["devices"])


def test_no_mix_of_well_formed_messages_stops_it():
    places_m, rng = PLACES_M | {"twin": (0, 0), "near": (0.1, 0)}, random.Random(0)
    site = Site(places_m, twin={"mirror_axis_deg": 0}, near={"clock_synchronised": False})
    for number in range(400):
        name, source_m = rng.choice(list(places_m)), rng.choice([SHOT, (0, 0), (100, 0), (9, 4e3)])
        message = rng.choice(event(name, source_m, number // 6, places_m=places_m))
        odd = {"t": [0, 1e10], "bearing_sd": [0, 25, None], "bearing": [-360, 0, 90, None]}
        odd |= {"id": [f"{number // 20}"], "ambiguity": ["cone"], "label": ["dog"]}
        changes = {key: rng.choice(values) for key, values in odd.items() if rng.random() < 0.3}
        site.tell(name, "events", message | changes)
        site.wait(number / 6)
    assert site.positions
    assert not site.hub.counters.malformed
    json.dumps(site.positions, allow_nan=False)


def test_the_store_is_bounded(monkeypatch):
    monkeypatch.setattr(store_module, "MOST_EVENTS", 6)
    site, first, kept = Site(), sound(SHOT), sound(SHOT, 20)
    site.play(first + kept + sound(SHOT, 40))
    site.store.forget_oldest()
    assert not site.store.event("gate", first[0]["id"])
    assert site.store.event("gate", kept[0]["id"])


def test_a_file_in_the_state_folders_place_is_refused(tmp_path):
    (tmp_path / "state").touch()
    with pytest.raises(EdgeError, match="cannot be written"), open_store(tmp_path / "state/hub"):
        pass
