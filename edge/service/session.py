"""Earlier names of what is now in `service` and `feed`."""

from collections.abc import Iterator
from contextlib import contextmanager

from edge.audio.source import Source
from edge.pipeline.listener import Listener
from edge.service.feed import feed as listen
from edge.service.service import Service
from firmware_config.array import Array
from firmware_config.settings import Settings

__all__ = ["listen", "open_listener", "open_pipeline"]


@contextmanager
def open_pipeline(
    settings: Settings, demo_s: float | None = None
) -> Iterator[tuple[Source, Listener]]:
    with Service(settings) as service, service.open(demo_s=demo_s) as pipeline:
        yield pipeline


def open_listener(settings: Settings, array: Array, rate_hz: int) -> Listener:
    return Service(settings).open_listener(rate_hz)
