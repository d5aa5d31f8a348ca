"""Listen to one source for as long as it lasts, and hand on what is heard."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack, closing
from importlib.metadata import version

from edge.audio.source import Chunk, Source
from edge.listener import Listener
from edge.message import Message
from edge.publish.broker import parse_broker
from edge.session import listen, open_pipeline
from firmware_config.settings import Settings


class Observer:
    """Is told of a run as it goes, on the capture thread, so it must never wait."""

    def opened(self, source: Source, listener: Listener) -> None:
        """Once, before any audio."""

    def heard(self, chunk: Chunk) -> None:
        """After each chunk and its messages. Empty chunks come while a card delivers nothing."""

    def send(self, message: Message) -> None:
        """Each message, in order."""


def serve(
    settings: Settings,
    observers: Sequence[Observer],
    demo_s: float | None = None,
    *,
    pipeline: AbstractContextManager[tuple[Source, Listener]] | None = None,
    amend: Callable[[Message], Message] | None = None,
) -> bool:
    with pipeline or open_pipeline(settings, demo_s) as (source, listener), ExitStack() as stack:
        sinks = [observer.send for observer in observers]
        if settings.mqtt:
            from edge.publish.mqtt import MqttPublisher  # Late: paho and ssl are slow to import.

            status = {
                "state": "listening",
                "version": version("edge-seld"),
                "model": listener.bundle.manifest.model,
                "classes": listener.bundle.manifest.classes,
                "backend": listener.backend.name,
                "precision": listener.backend.precision,
                "array": listener.array.name,
            }
            publisher = MqttPublisher(
                parse_broker(settings.mqtt), settings.name, status, source.live
            )
            publisher.wait_for_broker()
            sinks.insert(0, stack.enter_context(closing(publisher)).send)

        def send(message: Message) -> None:
            message = amend(message) if amend else message
            for sink in sinks:
                sink(message)

        def heard(chunk: Chunk) -> None:
            for observer in observers:
                observer.heard(chunk)

        for observer in observers:
            observer.opened(source, listener)
        return listen(source, listener, send, settings.duration, heard)
