"""The outbox and its folder, on real files."""

import os
import random
import shutil
import sqlite3
import zlib
from contextlib import closing

import pytest

from edge.publish import outbox as outbox_module
from edge.publish.outbox import GROUP, Outbox, Row
from edge.publish.outbox_folder import OutboxFolder
from edge.publish.spool import Spool


def rows(numbers):
    """Of a message's size. Two in three are spare, as updates are."""
    return [Row(b"%0300d" % number, spare=bool(number % 3)) for number in numbers]


def fill(store, count):
    for start in range(0, count, GROUP):
        store.add(rows(range(start, min(count, start + GROUP))))


def numbers(taken):
    return [int(row.payload) for row in taken]


def drain(spool):
    delivered = []
    while (batch := spool.take(GROUP))[1]:
        for row in batch[1]:
            batch[0].acknowledge(row)
        delivered += numbers(batch[1])
    return delivered


def folder(path, device="gate", broker="mqtt://a", live=False):
    return OutboxFolder(path, 1e7, device, broker, live)


def test_only_acknowledged_rows_leave(tmp_path):
    with closing(Outbox(tmp_path / "o", 1e6)) as outbox:
        fill(outbox, 6)
        first, *_ = outbox.take(3)
        outbox.acknowledge(first)
        assert numbers(outbox.take(1)) == [3]
        outbox.rewind()
        assert numbers(outbox.take(2)) == [1, 2]
    with closing(Outbox(tmp_path / "o", 1e6)) as outbox:
        outbox.add(rows([6]))
        assert numbers(outbox.take(9)) == [1, 2, 3, 4, 5, 6]


@pytest.mark.parametrize("count", [2500, 9000])
def test_the_quota_bounds_the_disk_and_updates_go_first(tmp_path, count):
    with closing(Outbox(tmp_path / "o", 1e6)) as outbox:
        for start in range(0, count, 100):
            outbox.add(rows(range(start, start + 100)))
            assert sum(file.stat().st_size for file in tmp_path.iterdir()) <= 1e6
    with closing(Outbox(tmp_path / "o", 1e6)) as outbox:
        left = numbers(outbox.take(count))
        assert 1000 < len(left) == count - outbox.dropped < count
    kept = [number for number in left if not number % 3]
    assert kept == [*range(0, count, 3)][-len(kept) :]
    assert (kept[0] == 0) if count == 2500 else (kept == left)


def test_a_drained_outbox_gives_its_room_back(tmp_path):
    with closing(Spool(folder(tmp_path))) as spool:
        fill(spool, 3000)
        assert drain(spool) == [*range(3000)]
    assert (tmp_path / "gate.1.sqlite3").stat().st_size < 20_000


def test_waiting_rows_reach_the_main_file_without_a_close(tmp_path, monkeypatch):
    monkeypatch.setattr(outbox_module, "_SYNC_AFTER_S", 0)
    with closing(Outbox(tmp_path / "o", 1e6)) as outbox:
        outbox.add([Row(b"a message")])
        assert b"a message" not in (tmp_path / "o").read_bytes()
        outbox.tend()
        assert b"a message" in (tmp_path / "o").read_bytes()
        assert outbox.is_settled


def test_format_1_opens_and_a_newer_one_is_left_alone(tmp_path, caplog):
    for number, version in ((1, 2), (2, 1)):
        with closing(sqlite3.connect(tmp_path / f"gate.{number}.sqlite3")) as db:
            db.executescript(f"""
                CREATE TABLE spare (id INTEGER PRIMARY KEY, payload BLOB, notice INT, crc INT);
                CREATE TABLE kept (id INTEGER PRIMARY KEY, payload BLOB, notice INT, crc INT);
                CREATE TABLE label (device TEXT, broker TEXT, dropped INT);
                INSERT INTO label VALUES ('gate', 'mqtt://a', 4);
                INSERT INTO kept VALUES (9, x'3{number}', 1, {zlib.crc32(b"%d" % number)});
                PRAGMA user_version = {version};
            """)
    with folder(tmp_path).claim() as outbox:
        assert (outbox.take(5), outbox.dropped) == ([Row(b"2", False, True, 9)], 4)
    assert "upgrade edge-seld" in caplog.text


def test_two_runs_never_share_an_outbox(tmp_path):
    first, second = folder(tmp_path), folder(tmp_path)
    with first.claim() as one, second.claim() as other:
        one.add(rows([1]))
        other.add(rows([2]))
        assert (numbers(one.take(9)), numbers(other.take(9))) == ([1], [2])
        assert (first.name_in_use, second.name_in_use) == (False, True)


def test_only_a_live_device_takes_its_messages_to_another_broker(tmp_path):
    with folder(tmp_path).claim() as outbox:
        fill(outbox, 3)
    for run, depth in (
        (folder(tmp_path, broker="mqtt://b"), 0),
        (folder(tmp_path, "door", "mqtt://b", live=True), 0),
        (folder(tmp_path, broker="mqtt://b", live=True), 3),
    ):
        with run.claim() as outbox:
            assert outbox.depth == depth
            for path in run.others():
                with run.leftovers(path) as leftovers:
                    assert leftovers is None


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
def test_a_damaged_outbox_is_mended(tmp_path, caplog, start, stop, replacement, least_saved):
    with folder(tmp_path).claim() as outbox:
        outbox.add(dropped=7)
        fill(outbox, 1000)
    content = bytearray((tmp_path / "gate.1.sqlite3").read_bytes())
    content[start:stop] = replacement
    (tmp_path / "gate.1.sqlite3").write_bytes(content)
    with closing(Spool(folder(tmp_path))) as spool:
        spool.add(rows([1000]))
        *saved, newest = dict.fromkeys(drain(spool))
        assert (newest, spool.fault, spool.dropped) == (1000, None, 7 + 1000 - len(saved))
    assert saved == sorted(saved)
    assert least_saved <= len(saved) < 1000
    assert "damaged" in caplog.text
    assert (tmp_path / "gate.1.damaged").exists()


def test_mending_does_not_hand_messages_to_another_broker(tmp_path):
    with folder(tmp_path).claim() as outbox:
        fill(outbox, 1000)
    os.truncate(tmp_path / "gate.1.sqlite3", 100_000)
    with folder(tmp_path, broker="mqtt://b").claim() as outbox:
        assert outbox.depth == 0
    with folder(tmp_path).claim() as outbox:
        assert outbox.depth > 200


def test_damage_after_a_crash_counts_what_was_synced_and_not_delivered(tmp_path):
    with folder(tmp_path / "running").claim() as outbox:
        fill(outbox, 50)
        outbox.sync()
        for row in outbox.take(20):
            outbox.acknowledge(row)
        outbox.add()
        shutil.copytree(tmp_path / "running", tmp_path / "crashed")
    (tmp_path / "crashed/gate.1.sqlite3-wal").unlink()
    (tmp_path / "crashed/gate.1.sqlite3").write_bytes(b"worn" * 999)
    for _ in range(2):
        with folder(tmp_path / "crashed").claim() as outbox:
            assert (outbox.depth, outbox.dropped) == (0, 30)


@pytest.mark.parametrize("seed", [*range(8), 79, 165])
def test_no_damage_stops_delivery_or_changes_a_message(tmp_path, seed):
    with folder(tmp_path).claim() as outbox:
        fill(outbox, 100)
    rng, content = random.Random(seed), bytearray((tmp_path / "gate.1.sqlite3").read_bytes())
    for _ in range(4):  # Near the edges of pages, where their structure is.
        page = rng.randrange(5 if seed % 2 else len(content) // 2048)
        content[page * 2048 + rng.randrange(-200, 120)] = rng.randrange(256)
    (tmp_path / "gate.1.sqlite3").write_bytes(content)
    with closing(Spool(folder(tmp_path, live=True))) as spool:
        spool.add(rows([100]))
        delivered = drain(spool)
        assert (spool.depth, spool.fault) == (0, None)
    assert 100 in delivered
    assert set(delivered) <= set(range(101))


def test_messages_wait_in_memory_until_there_is_a_disk(tmp_path):
    (tmp_path / "state").touch()
    with closing(Spool(folder(tmp_path / "state/outbox"))) as spool:
        fill(spool, 300)
        assert "wait in memory" in spool.fault
        (tmp_path / "state").unlink()
        spool.return_to_disk()
        assert (spool.fault, spool.depth_in_memory) == (None, 0)
    with closing(Spool(folder(tmp_path / "state/outbox"))) as spool:
        assert drain(spool) == [*range(300)]
