"""edge-run."""

from collections.abc import Callable
from contextlib import ExitStack, closing
from importlib.metadata import version
from typing import Annotated

from typer import Option

from edge.audio.source import Source
from edge.command_line import run_command, wants_json
from edge.commands import options
from edge.demo.report import print_comparison
from edge.demo.scene import SCENE_S
from edge.listener import Listener
from edge.message import Message
from edge.publish.broker import parse_broker
from edge.publish.stdout import print_headings, print_json, print_row
from edge.session import listen, open_pipeline
from firmware_config.errors import EdgeError
from firmware_config.settings import Settings, load_settings


def run(
    source: options.SourceArgument = None,
    array: options.ArrayOption = None,
    model: options.ModelOption = None,
    backend: options.BackendOption = None,
    precision: options.PrecisionOption = None,
    mqtt: Annotated[str | None, Option(help="A broker: mqtt://HOST or mqtts://HOST.")] = None,
    name: Annotated[str | None, Option(help="This device. The host name by default.")] = None,
    state_dir: options.StateDirOption = None,
    duration: options.DurationOption = None,
    config: options.ConfigOption = None,
    demo: Annotated[bool, Option("--demo", help="Listen to a built-in scene.")] = False,
    as_json: options.JsonOption = False,
) -> None:
    """Listen, and publish what was heard and from where."""
    if demo and source:
        raise EdgeError("--demo has its own sound; leave out SOURCE")
    settings = load_settings(
        config,
        source=source,
        array=array,
        model=model,
        backend=backend,
        precision=precision,
        mqtt=mqtt,
        name=name,
        state_dir=state_dir,
        duration=duration,
    )
    found: list[Message] = []
    with open_pipeline(settings, SCENE_S if demo else None) as (audio, listener):
        sinks = [_printer(as_json), found.append] if demo else [_printer(as_json)]
        _publish(audio, listener, settings, sinks)
    if demo:
        print_comparison(found, to_stderr=wants_json(as_json))


def _printer(as_json: bool) -> Callable[[Message], None]:
    if wants_json(as_json):
        return print_json
    print_headings()
    return print_row


def _publish(
    source: Source, listener: Listener, settings: Settings, sinks: list[Callable[[Message], None]]
) -> None:
    def send(message: Message) -> None:
        for sink in sinks:
            sink(message)

    with ExitStack() as stack:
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
            sinks = [stack.enter_context(closing(publisher)).send, *sinks]
        listen(source, listener, send, settings.duration)


def main() -> None:
    run_command(run)
