"""edge-run."""

import json
import logging
import sys
from collections.abc import Sequence
from contextlib import AbstractContextManager, closing, nullcontext
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from edge.audio.source import Source
from edge.commands import options
from edge.commands.command_line import run_command, wants_json
from edge.demo.report import print_comparison
from edge.demo.scene import SCENE_S
from edge.events.message import Message
from edge.pipeline.listener import Listener
from edge.publish.stdout import table_headings, table_row
from edge.recordings.batch import listen_to_each
from edge.recordings.find import find_recordings
from edge.recordings.outputs import Outputs, check_tracks_path
from edge.recordings.progress import Progress
from edge.service.observer import Observer
from edge.service.service import Service
from firmware_config.errors import EdgeError
from firmware_config.settings import ALSA_PREFIX, Settings, load_settings

if TYPE_CHECKING:
    from edge.view.server import ViewServer

log = logging.getLogger(__name__)

_ENDLESS_S = 1e9


def run(
    sources: Annotated[
        list[str] | None,
        Argument(metavar="[SOURCE]...", help="Audio files, folders of them, or one alsa:DEVICE."),
    ] = None,
    array: options.ArrayOption = None,
    model: options.ModelOption = None,
    backend: options.BackendOption = None,
    precision: options.PrecisionOption = None,
    mqtt: Annotated[str | None, Option(help="A broker: mqtt://HOST or mqtts://HOST.")] = None,
    name: Annotated[str | None, Option(help="This device. The host name by default.")] = None,
    state_dir: options.StateDirOption = None,
    duration: options.DurationOption = None,
    view: Annotated[
        str | None, Option(metavar="[HOST:]PORT", help="Serve a live page, by default on loopback.")
    ] = None,
    csv: Annotated[Path | None, Option(help="Write a row for each event to this file.")] = None,
    plot: Annotated[
        Path | None, Option(help="Draw the recording in this file, or several in this folder.")
    ] = None,
    clips: Annotated[
        Path | None, Option(metavar="DIR", help="Save each named event's own audio in this folder.")
    ] = None,
    clip_speech: Annotated[
        bool, Option("--clip-speech", help="With --clips, save speech and unnamed events too.")
    ] = False,
    tracks: Annotated[
        Path | None, Option(metavar="FILE", help="Write each block's tracks to this file.")
    ] = None,
    config: options.ConfigOption = None,
    demo: Annotated[bool, Option("--demo", help="Listen to a built-in scene.")] = False,
    as_json: options.JsonOption = False,
) -> None:
    """Listen, and publish what was heard and from where."""
    if demo and sources:
        raise EdgeError("--demo has its own sound; leave out SOURCE")
    settings = load_settings(
        config,
        source=sources[0] if sources else None,
        array=array,
        model=model,
        backend=backend,
        precision=precision,
        mqtt=mqtt,
        name=name,
        state_dir=state_dir,
        duration=duration,
        view=view,
        clips=clips,
        clip_speech=clip_speech or None,
        tracks=tracks,
    )
    run_with(settings, sources or (), config=config, csv=csv, plot=plot, demo=demo, as_json=as_json)


def run_with(
    settings: Settings,
    sources: Sequence[str] = (),
    *,
    config: Path | None = None,
    csv: Path | None = None,
    plot: Path | None = None,
    demo: bool = False,
    as_json: bool = False,
    faults: Sequence[str] = (),
) -> None:
    """`faults` are already known, and are for the status."""
    names = [] if demo or not settings.source else sources or [settings.source]
    card = len(names) == 1 and names[0].startswith(ALSA_PREFIX)
    if (csv or plot) and (card or (demo and settings.view is not None)) and not settings.duration:
        raise EdgeError("--csv and --plot are written when the sound ends; give --duration")
    paths = find_recordings(names, settings.clips) if names and not card else []
    several = len(names) > 1 or any(Path(name).is_dir() for name in names)
    inputs = [*paths, *settings.files().values(), *filter(None, [config])]
    outputs = Outputs(csv, plot, paths if several else [], inputs)
    if settings.tracks:
        check_tracks_path(settings.tracks, [*inputs, *filter(None, [csv, plot])])
    as_json, kept, unread = wants_json(as_json), _Kept(), []
    observers: list[Observer] = [outputs] if as_json else [_Headings(several), outputs]
    with _open_view(settings) as server, closing(Progress(paths, settings.duration)) as progress:
        observers += [progress] * bool(paths) + ([server.state] if server else [kept] * demo)
        with Service(settings, observers, json.dumps if as_json else table_row, faults) as service:
            if several:
                _await_viewer(server)
                unread = listen_to_each(paths, service, outputs.finish_recording)
            else:
                if not demo:
                    service.listen(ready=partial(_await_viewer, None if card else server))
                elif server:
                    if not settings.duration:
                        log.info("The demo's scene repeats until you press Ctrl-C")
                    service.listen(demo_s=_ENDLESS_S)
                else:
                    service.listen(demo_s=SCENE_S)
                    service.wait_until_printed()
                    print_comparison(kept.messages, to_stderr=as_json)
                outputs.finish_recording()
            outputs.write_csv()  # Before delivery is judged: a broker that is away costs no file.
    if unread:
        raise EdgeError(
            f"{len(unread)} of {len(paths)} recordings could not be read, and were skipped; "
            f"the first is {unread[0]}"
        )


def _open_view(settings: Settings) -> AbstractContextManager["ViewServer | None"]:
    if settings.view is None:
        return nullcontext()
    from edge.view.server import ViewServer  # Late: the view costs nothing when it is off.
    from edge.view.state import ViewState

    server = ViewServer(settings.view, ViewState(settings.name))
    log.info("Live view: %s", server.url)
    return closing(server)


def _await_viewer(server: "ViewServer | None") -> None:
    """A short recording would be over before a person had opened the page."""
    if server and sys.stdout.isatty():
        log.info("Playing starts when the page is open")
        server.wait_for_a_page()


class _Headings(Observer):
    def __init__(self, with_file: bool) -> None:
        self._headings = table_headings(with_file) + "\n"

    def opened(self, source: Source, listener: Listener) -> None:
        print(self._headings, end="", flush=True)
        self._headings = ""


class _Kept(Observer):
    def __init__(self) -> None:
        self.messages: list[Message] = []

    def send(self, message: Message) -> None:
        self.messages.append(message)


def main() -> None:
    run_command(run)
