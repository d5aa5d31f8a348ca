"""edge-hub."""

import json
import logging
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Annotated

from typer import Option

from edge.commands import options
from edge.commands.command_line import run_command, wants_json
from edge.hub.hub import Hub, News
from edge.hub.position import Position, PositionMessage
from edge.hub.service import HubService, Show
from edge.hub.store import open_store
from edge.hub.view_state import MOST_POSITIONS, SiteState
from edge.publish.broker import load_broker
from edge.publish.stdout import Printer, printable
from edge.service.signals import stop_signals
from firmware_config.errors import EdgeError
from firmware_config.settings import Settings, load_settings

log = logging.getLogger(__name__)

_ROW = "{:<24}  {:<12}  {:<14}  {:>10}  {:>11}  {:>10}  {:>7}"
_HEADINGS = ("time", "id", "label", "latitude", "longitude", "radius (m)", "devices")


def hub(
    mqtt: Annotated[
        str | None, Option(help="The devices' broker: mqtt://HOST or mqtts://HOST.")
    ] = None,
    view: Annotated[
        str | None, Option(metavar="[HOST:]PORT", help="Serve a live map, by default on loopback.")
    ] = None,
    name: Annotated[str | None, Option(help="This hub. The host name by default.")] = None,
    state_dir: Annotated[Path | None, Option(help="Where events and the outbox are kept.")] = None,
    config: Annotated[
        Path | None, Option(help="A settings file, for passwords and certificates.")
    ] = None,
    demo: Annotated[bool, Option("--demo", help="Simulate three devices, with no broker.")] = False,
    as_json: options.JsonOption = False,
) -> None:
    """Cross the compass bearings of several devices into positions."""
    settings = load_settings(config, mqtt=mqtt, view=view, name=name, state_dir=state_dir)
    if demo and mqtt:
        raise EdgeError("--demo has its own devices and needs no broker; leave out --mqtt")
    if demo:
        _play_demo(settings, as_json)
        return
    if not settings.mqtt:
        raise EdgeError("no broker; give --mqtt the URL that the devices use, or try --demo")
    load_broker(settings)  # So that a bad URL leaves no state behind.
    with (
        open_store(settings.state_folder / "hub.sqlite") as store,
        _display(settings, as_json, store.latest_positions(MOST_POSITIONS)) as show,
    ):
        HubService(settings, store).run(show)


def _play_demo(settings: Settings, as_json: bool) -> None:
    from rich.console import Console

    from edge.hub.demo import comparison, play  # Late: a real hub needs no pipeline.

    endless, start_utc_s, messages = settings.view is not None, time.time(), []
    with _display(settings, as_json) as show, stop_signals() as stop:
        if endless:
            log.info("The demo's scene repeats until you press Ctrl-C")
        for hub, news in play(start_utc_s, endless):
            show(hub, news, ())
            messages += [position.message for position in news.positions if not endless]
            if stop:
                return
    Console(stderr=wants_json(as_json), markup=False).print(comparison(messages, start_utc_s))


@contextmanager
def _display(settings: Settings, as_json: bool, earlier: Iterable[Position] = ()) -> Iterator[Show]:
    """Gives a function that prints the hub's positions, and passes its news on to any view."""
    with ExitStack() as stack:
        site = None
        if settings.view is not None:
            from edge.view.server import ViewServer  # Late: the view costs nothing when it is off.

            site = SiteState(settings.name, earlier)
            server = ViewServer(settings.view, site, "site.html", site.downloads)
            log.info("Live view: %s", stack.enter_context(closing(server)).url)
        printer = stack.enter_context(closing(Printer(json.dumps if wants_json(as_json) else _row)))
        if not wants_json(as_json):
            print(_ROW.format(*_HEADINGS), flush=True)

        def show(hub: Hub, news: News, faults: Sequence[str]) -> None:
            for position in news.positions:
                printer.add(position.message)
            printer.check()
            if site:
                site.show(hub, news, faults)

        yield show
        printer.wait(lambda: True)


def _row(message: PositionMessage) -> str:
    return _ROW.format(
        message["time"],
        message["id"],
        printable(message["label"]),
        f"{message['latitude']:.6f}",
        f"{message['longitude']:.6f}",
        message["radius_m"],
        len(message["events"]),
    )


def main() -> None:
    run_command(hub)
