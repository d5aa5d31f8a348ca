"""SIGINT and SIGTERM, as a request to stop."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager

_received: list[int] = []


def _note(number: int, _: object) -> None:
    _received.append(number)


@contextmanager
def stop_signals() -> Iterator[list[int]]:
    """Signals are noted rather than raised, so that none lands in the middle of a message.

    Nested uses share one list.
    """
    before = {each: signal.signal(each, _note) for each in (signal.SIGINT, signal.SIGTERM)}
    if _note not in before.values():
        _received.clear()
    try:
        yield _received
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
