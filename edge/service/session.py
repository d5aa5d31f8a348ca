"""Feed a source to a listener until it ends, time is up, or a signal arrives."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from edge.audio.choose import open_source
from edge.audio.source import Chunk, Source
from edge.demo.scene import DEMO_ARRAY, DemoSource
from edge.events.filter import event_filter
from edge.events.message import Message
from edge.inference.bundle import load_bundle
from edge.pipeline.listener import Listener
from edge.service.signals import stop_signals
from firmware_config.array import Array
from firmware_config.array_file import load_array
from firmware_config.errors import EdgeError
from firmware_config.settings import Settings

_STALLED_GRACE_S = 1.0


@contextmanager
def open_pipeline(
    settings: Settings, demo_s: float | None = None
) -> Iterator[tuple[Source, Listener]]:
    """With `demo_s`, the source is that much of the demo's scene, over and over."""
    source: Source
    if demo_s:
        array = load_array(settings.array or DEMO_ARRAY)
        source = DemoSource(array, demo_s)
    elif not settings.source:
        raise EdgeError("no SOURCE; name an audio file or alsa:DEVICE, or try --demo")
    else:
        array = required_array(settings)
        source = open_source(settings.source, array, load_bundle(settings.model).manifest.front_end)
    with source, open_listener(settings, array, source.rate_hz, source.live) as listener:
        yield source, listener


def required_array(settings: Settings) -> Array:
    if not settings.array:
        raise EdgeError("no array; give --array a preset's name or an array file")
    return load_array(settings.array)


def open_listener(settings: Settings, array: Array, rate_hz: int, doze: bool = False) -> Listener:
    return Listener(
        array,
        settings.model,
        sample_rate_hz=rate_hz,
        backend=settings.backend,
        precision=settings.precision,
        name=settings.name,
        state_dir=settings.state_dir,
        speed_of_sound_m_s=settings.speed_of_sound_m_s,
        thresholds=settings.thresholds,
        wanted=event_filter(settings, load_bundle(settings.model).manifest, array),
        doze=doze,
    )


def open_without_source(settings: Settings) -> Listener:
    """At the model's own rate, to try the model with this array and these settings."""
    rate_hz = load_bundle(settings.model).manifest.front_end.sample_rate_hz
    return open_listener(settings, required_array(settings), rate_hz)


def listen(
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
