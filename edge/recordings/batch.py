"""Listen to several recordings in turn, as one run."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from itertools import count
from pathlib import Path
from typing import cast

from edge.audio.choose import open_source
from edge.audio.pacing import PacedSource
from edge.audio.source import Source
from edge.events.message import Message
from edge.inference.bundle import load_bundle
from edge.pipeline.listener import Listener
from edge.recordings.find import text_of
from edge.service.service import Service
from edge.service.session import open_listener, required_array
from firmware_config.errors import EdgeError
from firmware_config.settings import Settings

log = logging.getLogger(__name__)


def listen_to_each(
    paths: Sequence[Path], settings: Settings, service: Service, finished: Callable[[], None]
) -> list[Path]:
    """Call `finished` after each recording that could be read, and return the others."""
    unread, numbers = [], count()

    def amend(path: Path, message: Message) -> Message:
        return cast(Message, message | {"seq": next(numbers), "file": text_of(path)})

    with closing(_Pipelines(settings)) as pipelines:
        for number, path in enumerate(paths, 1):
            try:
                service.listen(pipelines.open(path), partial(amend, path))
            except EdgeError as error:
                if not str(error).startswith(f"{path}: "):
                    raise  # The model or the broker would fail the next recording too.
                log.warning("Skipped %s", error)
                unread.append(path)
            else:
                finished()
            if service.stopped:
                log.warning("Stopped in recording %d of %d, %s", number, len(paths), path)
                break
    return unread


class _Pipelines:
    """Opening a listener costs more than a short recording does, so one serves while it can."""

    def __init__(self, settings: Settings) -> None:
        self._settings, self._array = settings, required_array(settings)
        self._front_end = load_bundle(settings.model).manifest.front_end
        self._listener: Listener | None = None

    @contextmanager
    def open(self, path: Path) -> Iterator[tuple[Source, Listener]]:
        with open_source(str(path), self._array, self._front_end) as source:
            listener = self._listener
            if listener and listener.sample_rate_hz == source.rate_hz:
                listener.reset()
            else:
                self.close()
                listener = open_listener(self._settings, self._array, source.rate_hz)
                self._listener = listener
            paced = self._settings.view is not None
            yield PacedSource(source, listener.block_s) if paced else source, listener

    def close(self) -> None:
        if self._listener:
            self._listener.close()
            self._listener = None
