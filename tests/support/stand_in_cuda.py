"""A stand-in for pycuda.driver that is stricter than the real one. It is no test of hardware.

Work on a stream runs only when it is waited for, and fresh memory holds NaN, so that a missing
wait or a missing reset shows.
"""

import threading
from enum import IntFlag
from functools import partial
from typing import ClassVar

import numpy as np


class Error(Exception):
    pass


class _Pinned(np.ndarray):
    pass


class Driver:
    Error = Error
    event_flags = IntFlag("event_flags", {"BLOCKING_SYNC": 1, "DISABLE_TIMING": 2})

    def __init__(self):
        self.gpu_name, self.present = "Orin", True
        self.memory, self.allocations, self.bytes_copied = {}, 0, 0
        self.pushed, self.spinning_waits = [], 0
        self._streams = []

    def need_context(self):
        if self.pushed[-1:] != [threading.get_ident()]:
            raise Error("invalid device context")

    def init(self):
        if not self.present:
            raise Error("cuInit failed: no CUDA-capable device is detected")

    def Device(self, _):
        driver = self

        class Context:
            def push(self):
                driver.pushed.append(threading.get_ident())

            def pop(self):
                driver.pushed.pop()

        class Device:
            retain_primary_context = Context

            def name(self):
                return driver.gpu_name

            def compute_capability(self):
                return 8, 7

        return Device()

    def Stream(self):
        self.need_context()
        driver = self

        class Stream:
            handle = len(self._streams) + 1
            work: ClassVar = []

            def synchronize(self):
                driver.spinning_waits += 1
                self.run(list(self.work))

            def run(self, due):
                while self.work and self.work[0] in due:
                    self.work.pop(0)()

        self._streams.append(Stream())
        return self._streams[-1]

    def Event(self, flags):
        assert flags & self.event_flags.BLOCKING_SYNC, "this wait would spin a core"

        class Event:
            def record(self, stream):
                self.synchronize = partial(stream.run, list(stream.work))

        return Event()

    def pagelocked_empty(self, shape, dtype):
        self.need_context()
        self.allocations += 1
        return np.full(shape, np.nan, dtype).view(_Pinned)

    def mem_alloc(self, size):
        self.need_context()
        self.allocations += 1
        driver, address = self, self.allocations << 24
        self.memory[address] = np.full(size // 4, np.nan, np.float32)

        class Allocation(int):
            def free(self):
                driver.need_context()
                del driver.memory[address]

        return Allocation(address)

    def enqueue(self, handle, work):
        self.need_context()
        self._streams[handle - 1].work.append(work)

    def memcpy_htod(self, address, array):
        self.memory[address][:] = array.ravel()

    def memcpy_dtoh(self, array, address):
        array.ravel()[:] = self.memory[address]

    def memcpy_htod_async(self, address, array, stream):
        self._copy(array, stream, lambda: self.memcpy_htod(address, array))

    def memcpy_dtoh_async(self, array, address, stream):
        self._copy(array, stream, lambda: self.memcpy_dtoh(array, address))

    def memset_d8_async(self, address, value, size, stream):
        self.enqueue(stream.handle, lambda: self.memory[address].view(np.uint8)[:size].fill(value))

    def _copy(self, array, stream, work):
        assert isinstance(array, _Pinned), "an asynchronous copy needs page-locked memory"
        self.bytes_copied += array.nbytes
        self.enqueue(stream.handle, work)
