"""Spread a list of independent jobs over the machine's cores."""

import gc
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from typing import Any, TypeVar

from threadpoolctl import threadpool_limits

from edge.pipeline.blas import OneBlasThread
from firmware_config.errors import EdgeError
from train.progress import tracked

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
_MOST_WORKERS = 16  # A container may see far more cores than its memory is meant for.
_job: Callable[[Any], Any]  # A worker's own.


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def on_all_cores(
    job: Callable[[_Item], _Result], items: Sequence[_Item], title: str
) -> list[_Result]:
    """Results in order, with a progress bar. Workers are forked, so `job` may hold much data."""
    workers = min(usable_cores(), _MOST_WORKERS, len(items))
    if workers < 2 or sys.platform != "linux":  # Elsewhere it is not safe to fork.
        with OneBlasThread():
            return [job(item) for item in tracked(items, title)]
    # A clip's decoder has threads. A worker that collected one would wait for them for ever.
    gc.collect()
    others = set(multiprocessing.active_children())
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("fork"), _start_worker, (job,))
    try:
        futures = [pool.submit(_work, item) for item in items]
        return [future.result() for future in tracked(futures, title)]
    except BrokenProcessPool as error:
        raise EdgeError(
            "a worker was killed, most likely for lack of memory; "
            "use fewer cores, by putting `taskset -c 0-1` before the command"
        ) from error
    finally:
        for worker in set(multiprocessing.active_children()) - others:
            worker.kill()  # After Ctrl-C or an error, a long job is not waited for.
        pool.shutdown(cancel_futures=True)


def _start_worker(job: Callable[[Any], Any]) -> None:
    global _job
    _job = job
    threadpool_limits(1)
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(1)  # Its threads do not survive a fork.
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent answers Ctrl-C.
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _work(item: Any) -> Any:
    return _job(item)


def _end_with_parent() -> None:
    """The pool's workers would otherwise outlive a parent that is killed."""
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os._exit(1)
