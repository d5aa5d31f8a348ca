"""The outbox and its folder, on real files."""

import os
import random
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from edge.publish import outbox as outbox_module
from edge.publish import outbox_file
from edge.publish.outbox import Outbox
from edge.publish.outbox_file import GROUP, OutboxFile, Row

RELEASED = Path(__file__).with_name("outbox_1")  # Left by edge-run 0.3.0, with what it printed.


def rows(numbers):
    """Of a message's size. Two in three are spare, as updates are."""
    return [Row(b"%0300d" % number, spare=bool(number % 3)) for number in numbers]


def fill(store, count):
    for start in range(0, count, GROUP):
        store.add(rows(range(start, min(count, start + GROUP))))


def numbers(taken):
    return [int(row.payload) for row in taken]


def drain(outbox):
    delivered = []
    while taken := outbox.take(GROUP):
        delivered += numbers(outbox.acknowledge() for _ in taken)
    return delivered


def opened(path, device="gate", broker="mqtt://a", live=False):
    return closing(Outbox(path, 1e7, device, broker, live))


def test_only_acknowledged_rows_leave(tmp_path):
    with closing(OutboxFile(tmp_path / "o", 1e6)) as outbox:
        fill(outbox, 6)
        first, *_ = outbox.take(3)
        outbox.acknowledge(first)
        assert numbers(outbox.take(1)) == [3]
        outbox.rewind()
        assert numbers(outbox.take(2)) == [1, 2]
    with closing(OutboxFile(tmp_path / "o", 1e6)) as outbox:
        outbox.add(rows([6]))
        assert numbers(outbox.take(9)) == [1, 2, 3, 4, 5, 6]


@pytest.mark.parametrize("count", [2500, 9000])
def test_the_quota_bounds_the_disk_and_updates_go_first(tmp_path, count):
    with closing(OutboxFile(tmp_path / "o", 1e6)) as outbox:
        for start in range(0, count, 100):
            outbox.add(rows(range(start, start + 100)))
            assert sum(file.stat().st_size for file in tmp_path.iterdir()) <= 1e6
    with closing(OutboxFile(tmp_path / "o", 1e6)) as outbox:
        left = numbers(outbox.take(count))
        assert 1000 < len(left) == count - outbox.dropped < count
    kept = [number for number in left if not number % 3]
    assert kept == [*range(0, count, 3)][-len(kept) :]
    assert (kept[0] == 0) if count == 2500 else (kept == left)


def test_a_drained_outbox_gives_its_room_back(tmp_path):
    with opened(tmp_path) as outbox:
        fill(outbox, 3000)
        assert drain(outbox) == [*range(3000)]
    assert (tmp_path / "gate.1.sqlite3").stat().st_size < 20_000


def test_waiting_rows_reach_the_main_file_without_a_close(tmp_path, monkeypatch):
    monkeypatch.setattr(outbox_file, "_SYNC_AFTER_S", 0)
    with closing(OutboxFile(tmp_path / "o", 1e6)) as outbox:
        outbox.add([Row(b"a message")])
        assert b"a message" not in (tmp_path / "o").read_bytes()
        outbox.tend()
        assert b"a message" in (tmp_path / "o").read_bytes()
        assert outbox.is_settled


def test_an_outbox_of_release_0_3_opens_whole(tmp_path):
    shutil.copytree(RELEASED, tmp_path / "outbox")
    with opened(tmp_path / "outbox", live=True) as outbox:
        taken = outbox.take(99)
        assert (outbox.dropped, outbox.repairs) == (0, 0)
    printed = (RELEASED / "printed.jsonl").read_bytes().splitlines()
    assert [row.payload for row in taken] == printed
    assert [row.notice for row in taken] == [b'"end"' in line for line in printed]


def test_a_newer_format_is_left_alone(tmp_path, caplog):
    with closing(sqlite3.connect(tmp_path / "gate.1.sqlite3")) as db:
        db.executescript("CREATE TABLE later (anything); PRAGMA user_version = 2")
    with opened(tmp_path) as outbox:
        assert (outbox.repairs, outbox.others()) == (0, [tmp_path / "gate.1.sqlite3"])
    assert "upgrade edge-seld" in caplog.text


def test_two_runs_never_share_an_outbox(tmp_path):
    with opened(tmp_path) as one, opened(tmp_path) as other:
        one.add(rows([1]))
        other.add(rows([2]))
        with closing(one.adopt(*one.others())) as orphan:
            assert (drain(orphan), drain(one), drain(other)) == ([], [1], [2])


def test_only_a_live_device_takes_its_messages_to_another_broker(tmp_path):
    with opened(tmp_path) as outbox:
        fill(outbox, 3)
    for name, live, depth in (("gate", False, 0), ("door", True, 0), ("gate", True, 3)):
        with opened(tmp_path, name, "mqtt://b", live) as outbox:
            assert outbox.depth == depth
            for path in outbox.others():
                with closing(outbox.adopt(path)) as orphan:
                    assert not orphan.depth


@pytest.mark.parametrize("zeroed", [16, 100, 2048, 4096, 6144, 8192])
@pytest.mark.parametrize("crashed", [False, True])
def test_damage_to_the_first_pages_costs_no_message(tmp_path, zeroed, crashed):
    long = Row(b"%04200d" % 300)  # It spills over into other pages.
    with opened(tmp_path / "closed") as outbox:
        fill(outbox, 300)
        outbox.add([long])
        shutil.copytree(tmp_path / "closed", tmp_path / "crashed")
    folder = tmp_path / ("crashed" if crashed else "closed")
    with (folder / "gate.1.sqlite3").open("r+b") as file:
        file.write(bytes(zeroed))
    with opened(folder) as outbox:
        assert (drain(outbox), outbox.dropped) == ([*range(301)], 0)


def test_recovery_does_not_bring_back_what_was_delivered(tmp_path):
    with opened(tmp_path) as outbox:
        fill(outbox, 300)
        for _ in outbox.take(200):
            outbox.acknowledge()
    with (tmp_path / "gate.1.sqlite3").open("r+b") as file:
        file.write(bytes(16))
    with opened(tmp_path) as outbox:
        assert drain(outbox) == [*range(200, 300)]


@pytest.mark.parametrize(
    ("start", "stop", "replacement", "least_saved"),
    [
        (0, None, b"not a database" * 99, 0),
        (0, None, b"", 0),
        (100_000, None, b"", 200),
        (100_000, 104_000, bytes(4000), 980),
        (101_000, 101_001, b"x", 999),
    ],
    ids=["overwritten", "emptied", "cut short", "zeroed pages", "one byte"],
)
def test_a_damaged_outbox_is_recovered(tmp_path, caplog, start, stop, replacement, least_saved):
    with opened(tmp_path) as outbox:
        outbox.add(dropped=7)
        fill(outbox, 1000)
    content = bytearray((tmp_path / "gate.1.sqlite3").read_bytes())
    content[start:stop] = replacement
    (tmp_path / "gate.1.sqlite3").write_bytes(content)
    with opened(tmp_path) as outbox:
        outbox.add(rows([1000]))
        *saved, newest = dict.fromkeys(drain(outbox))
        assert (newest, outbox.fault, outbox.dropped) == (1000, None, 7 + 1000 - len(saved))
    assert saved == sorted(saved)
    assert least_saved <= len(saved) < 1000
    assert "damaged" in caplog.text
    assert (tmp_path / "gate.1.damaged").exists()


def test_recovery_does_not_hand_messages_to_another_broker(tmp_path):
    with opened(tmp_path) as outbox:
        fill(outbox, 1000)
    os.truncate(tmp_path / "gate.1.sqlite3", 100_000)
    with opened(tmp_path, broker="mqtt://b") as outbox:
        assert outbox.depth == 0
    with opened(tmp_path) as outbox:
        assert outbox.depth > 200


def test_damage_after_a_crash_counts_what_was_synced_and_not_delivered(tmp_path, monkeypatch):
    monkeypatch.setattr(outbox_file, "_SYNC_AFTER_S", 0)
    with opened(tmp_path / "running") as outbox:
        fill(outbox, 50)
        outbox.tend()
        for _ in outbox.take(20):
            outbox.acknowledge()
        outbox.add()
        shutil.copytree(tmp_path / "running", tmp_path / "crashed")
    (tmp_path / "crashed/gate.1.sqlite3-wal").unlink()
    (tmp_path / "crashed/gate.1.sqlite3").write_bytes(b"worn" * 999)
    for _ in range(2):
        with opened(tmp_path / "crashed") as outbox:
            assert (outbox.depth, outbox.dropped) == (0, 30)


@pytest.mark.parametrize("seed", [*range(8), 79, 165])
def test_no_damage_stops_delivery_or_changes_a_message(tmp_path, seed):
    with opened(tmp_path) as outbox:
        fill(outbox, 100)
    rng, content = random.Random(seed), bytearray((tmp_path / "gate.1.sqlite3").read_bytes())
    for _ in range(4):  # Near the edges of pages, where their structure is.
        page = rng.randrange(5 if seed % 2 else len(content) // 2048)
        content[page * 2048 + rng.randrange(-200, 120)] = rng.randrange(256)
    (tmp_path / "gate.1.sqlite3").write_bytes(content)
    with opened(tmp_path, live=True) as outbox:
        outbox.add(rows([100]))
        delivered = drain(outbox)
        assert (outbox.depth, outbox.fault) == (0, None)
    assert 100 in delivered
    assert set(delivered) <= set(range(101))


def test_messages_wait_in_memory_until_there_is_a_disk(tmp_path, monkeypatch):
    monkeypatch.setattr(outbox_module, "_RETRY_S", 0)
    (tmp_path / "state").touch()
    with opened(tmp_path / "state/outbox") as outbox:
        fill(outbox, 300)
        assert "wait in memory" in outbox.fault
        (tmp_path / "state").unlink()
        outbox.tend()
        assert (outbox.fault, outbox.depth_in_memory) == (None, 0)
    with opened(tmp_path / "state/outbox") as outbox:
        assert drain(outbox) == [*range(300)]
