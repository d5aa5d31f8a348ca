"""Where a run's results go: stdout, the broker, and the files of clips and tracks."""

import json
import logging
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack, closing
from typing import TYPE_CHECKING, Any

from edge.events.message import Message
from edge.publish.stdout import Printer
from edge.service.status import Status
from edge.tracks.file import TracksFile
from firmware_config.errors import EdgeError
from firmware_config.settings import Settings

if TYPE_CHECKING:
    from edge.clips.folder import ClipFolder
    from edge.publish.publisher import Publisher
    from edge.service.clip_upload import ClipUpload

log = logging.getLogger(__name__)

_MOST_AHEAD = 1000  # Messages by which a file may run ahead of the disk and of stdout.
_POLL_S = 0.005


class Delivery:
    """If `live`, only `finish` waits. Files are checked at once, and the broker on `start`."""

    def __init__(self, settings: Settings, live: bool, stopped: Callable[[], bool]) -> None:
        self._settings, self.live, self._stopped = settings, live, stopped
        self._stack = ExitStack()
        self._printer: Printer | None = None
        self._publisher: Publisher | None = None
        self._clip_upload: ClipUpload | None = None
        self._tracks = TracksFile(settings.tracks, live=live) if settings.tracks else None
        self.clips = _open_clips(settings, live)
        self._files = self._stack.enter_context(ExitStack())
        for each in (self._tracks, self.clips):
            if each:
                self._files.callback(each.close)

    @property
    def faults(self) -> list[str]:
        return [*(self._publisher.faults if self._publisher else ()), *self._own_faults()]

    def start(self, status: Status, format_line: Callable[[Message], str] | None) -> None:
        if format_line:
            self._printer = self._stack.enter_context(closing(Printer(format_line)))
        if self._settings.mqtt:
            self._start_publishing(status)

    def send(self, message: Message) -> None:
        """With a broker, a message is printed only once it is safe in the outbox."""
        if self._publisher:
            self._publisher.send(message, spare=message["phase"] == "update")
        else:
            self._print(message)

    def send_tracks(self, blocks: Iterable[Mapping[str, Any]]) -> None:
        for line in map(json.dumps, blocks):
            if self._tracks:
                self._tracks.write(line)
            if self._publisher and self._settings.publish_tracks:
                self._publisher.post("tracks", line)

    def keep_up(self, most_ahead: int = _MOST_AHEAD) -> None:
        """Raise what has ended a thread. Unless live, wait while more are still to be printed."""
        while True:
            for each in (self._publisher, self._printer):
                if each:
                    each.check()
            ahead = self._publisher.unstored if self._publisher else 0
            ahead += self._printer.unprinted if self._printer else 0
            if self.live or ahead <= most_ahead or self._stopped():
                return
            time.sleep(_POLL_S)

    def finish(self) -> None:
        """Raises if anything fell short."""
        try:
            self._files.close()
            if self._clip_upload:
                self._clip_upload.finish(self._stopped)
            if self._publisher:
                self._publisher.finish(self._stopped)
        finally:
            if self._printer:
                self._printer.wait(self._stopped)
        if self._printer and (missed := self._printer.missed + self._printer.unprinted):
            fault = f"stdout was blocked, and {missed} messages were not printed"
            if not self._publisher:
                raise EdgeError(f"{fault}; read it, or redirect it to a file")
            log.warning("%s; they went to the outbox all the same", fault)

    def close(self) -> None:
        self._stack.close()

    def _start_publishing(self, status: Status) -> None:
        # Late: paho and ssl are slow to import.
        from edge.publish.home_assistant import DeviceEntities
        from edge.publish.publisher import Publisher
        from edge.publish.topics import DEVICE
        from edge.service.clip_upload import ClipUpload

        settings = self._settings
        upload = self._clip_upload = ClipUpload(settings) if settings.publish_clips else None
        entities = DeviceEntities(settings, status.classes) if settings.home_assistant else None
        publisher = Publisher(
            settings,
            DEVICE,
            lambda faults: status.report(*faults, *self._own_faults()),
            details=status.details,
            home_assistant=entities,
            stored=self._print,
            delivered=upload.offer if upload else lambda _: None,
            live=self.live,
            give_way=status.is_behind,
        )
        self._publisher = self._stack.enter_context(closing(publisher))
        if upload:
            upload.start(publisher)
        if not self.live:
            publisher.expect_welcome()

    def _print(self, message: Message) -> None:
        if self._printer:
            self._printer.add(message)

    def _own_faults(self) -> list[str]:
        parts = self._printer, self.clips, self._clip_upload, self._tracks
        return [fault for each in parts if each and (fault := each.fault)]


def _open_clips(settings: Settings, live: bool) -> "ClipFolder | None":
    if not settings.clips:
        return None
    from edge.clips.folder import ClipFolder  # Late: most runs save none.

    return ClipFolder(
        settings.clips,
        keep_speech=settings.clip_speech,
        quota_mb=settings.clips_quota_mb,
        longest_s=settings.longest_clip_s,
        live=live,
    )
