import os
import select
import signal
import subprocess
import sys
import time

import pytest

from firmware_config.errors import EdgeError
from train.cores import on_all_cores


@pytest.fixture(autouse=True)
def three_cores(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 1, 2})


def test_other_processes_do_the_work_and_results_keep_their_order():
    squares, workers = zip(*on_all_cores(lambda n: (n * n, os.getpid()), range(9), ""), strict=True)
    assert squares == tuple(n * n for n in range(9))
    assert os.getpid() not in workers


def test_a_workers_message_reaches_the_user():
    def refuse(name):
        time.sleep(600 * (name == "second"))  # It is not waited for.
        raise EdgeError(f"{name}: is damaged")

    with pytest.raises(EdgeError, match="first: is damaged"):
        on_all_cores(refuse, ["first", "second"], "")


def test_a_killed_worker_is_reported():
    with pytest.raises(EdgeError, match="lack of memory"):
        on_all_cores(lambda _: os.kill(os.getpid(), signal.SIGKILL), range(2), "")


def test_workers_end_with_a_killed_parent():
    script = """
import os, time
from train.cores import on_all_cores
os.sched_getaffinity = lambda _: {0, 1}
on_all_cores(lambda _: (os.write(1, b"."), time.sleep(60)), range(2), "")
"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as parent:
        assert parent.stdout.read(2) == b".."
        parent.kill()
        assert select.select([parent.stdout], [], [], 30)[0]  # The workers hold its other end.
        assert parent.stdout.read() == b""
