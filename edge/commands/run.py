"""edge-run."""

from typing import Annotated

from typer import Option

from edge.audio.source import Source
from edge.command_line import run_command, wants_json
from edge.commands import options
from edge.demo.report import print_comparison
from edge.demo.scene import SCENE_S
from edge.listener import Listener
from edge.message import Message
from edge.publish.stdout import print_headings, print_json, print_row
from edge.service import Observer, serve
from firmware_config.errors import EdgeError
from firmware_config.settings import load_settings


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
    kept = _Kept()
    serve(settings, [_Printer(as_json), *[kept] * demo], SCENE_S if demo else None)
    if demo:
        print_comparison(kept.messages, to_stderr=wants_json(as_json))


class _Printer(Observer):
    def __init__(self, as_json: bool) -> None:
        self._json = wants_json(as_json)

    def opened(self, source: Source, listener: Listener) -> None:
        if not self._json:
            print_headings()

    def send(self, message: Message) -> None:
        (print_json if self._json else print_row)(message)


class _Kept(Observer):
    def __init__(self) -> None:
        self.messages: list[Message] = []

    def send(self, message: Message) -> None:
        self.messages.append(message)


def main() -> None:
    run_command(run)
