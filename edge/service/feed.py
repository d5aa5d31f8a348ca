"""Feed a source to a listener until it ends, time is up, or a signal arrives."""

import math
import time
from collections.abc import Callable

from edge.audio.source import Chunk, Source
from edge.events.message import Message
from edge.pipeline.listener import Listener
from edge.service.signals import stop_signals

_STALLED_GRACE_S = 1.0


def feed(
    source: Source,
    listener: Listener,
    send: Callable[[Message], None],
    duration_s: float | None,
    heard: Callable[[Chunk], None] = lambda _: None,
) -> None:
    """Open events get their end however the stream stops."""
    remaining = round(duration_s * source.rate_hz) if duration_s else math.inf
    deadline = time.monotonic() + (duration_s or math.inf) + _STALLED_GRACE_S
    try:
        with stop_signals() as stop, listener.one_blas_thread:
            for chunk in source:
                samples, lost, end_utc_s, broken = chunk
                messages = listener.skip(lost) if lost or broken else []
                remaining -= lost
                if len(samples):
                    if len(samples) > remaining:
                        samples = samples[: int(max(remaining, 0))]
                        chunk = chunk._replace(samples=samples)
                    messages += listener.process(samples, end_utc_s)
                    remaining -= len(samples)
                for message in messages:
                    send(message)
                heard(chunk)
                if stop or remaining <= 0 or (not len(samples) and time.monotonic() > deadline):
                    break
    finally:
        for message in listener.flush():
            send(message)
